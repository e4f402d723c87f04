"""The manual's commands that test_manual.py does not run: a pattern for the whole command, and why.

A row that no page needs any more fails the test, as does a script or make target that is gone."""

NOT_RUN = {
    r"scripts/test|\.ci/run|(sudo )?make (test|quick)|scripts/vm .*": "it runs these very tests",
    r"make (lint.*|library-variants|newest-clang|frontend-tools|sanitized)": "a step of CI's",
    r"make( deb| static)?|(sudo )?make (un)?install.*": "test_install.py runs it",
    r"sudo make test-pythons": "it installs ten interpreters; CI runs its tests on two",
    r"make clean": "it removes the build that the tests use",
    r"make format.*": "it rewrites the sources",
    r"scripts/deps.*": "it installs packages; CI starts with it",
    r"sudo scripts/distribution.*": "it installs another release, and builds three times there",
    r"scripts/demo": "it needs the checkout, where test_guide.py runs it",
    r"(sudo )?scripts/(bench|compare-\w+).*": "a benchmark, of minutes on a quiet machine",
    r"scripts/(stap-examples|check-\w+|guest-root).*": "the tests or the linters run it",
    r"scripts/fuzz .*": "it takes ten minutes; the tests run each target briefly",
    r"make -j2": "it names a workload; test_guide.py profiles such a build",
    r"sudo sysctl .*": "it reconfigures the machine; test_privilege.py does that in a guest",
}
