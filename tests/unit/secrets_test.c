#include "base/command_mask.h"
#include "base/command_outline.h"
#include "base/secret_names.h"
#include "base/text.h"
#include "unit.h"

struct rewriting {
	const char *from;
	const char *to;
};

static void check_rewritings(char *(*rewrite)(const char *), const struct rewriting *rows,
			     size_t count)
{
	for (const struct rewriting *row = rows; row < rows + count; row++) {
		AUTO_FREE char *actual = rewrite(row->from);

		assert_string_equal(actual, row->to ? row->to : row->from);
	}
}

static const struct rewriting secret_arguments[] = {
	{ "app --password=hunter2 -v", "app --password=*** -v" },
	{ "app --db-password hunter2 x", "app --db-password *** x" },
	{ "app --password -hunter2", "app --password ***" },
	{ "app '--password=hunter2 and more' x", "app --password=*** x" },
	{ "app '--password=it'\\''s hunter2'", "app --password=***" },
	{ "app -token hunter2 --apiKey=hunter2", "app -token *** --apiKey=***" },
	{ "java -Djavax.net.ssl.keyStorePassword=hunter2 -jar a.jar",
	  "java -Djavax.net.ssl.keyStorePassword=*** -jar a.jar" },
	{ "env PGPASSWORD=hunter2 AWS_SECRET_ACCESS_KEY=hunter2 psql",
	  "env PGPASSWORD=*** AWS_SECRET_ACCESS_KEY=*** psql" },
	{ "docker run --env=MYSQL_PWD=hunter2 db", "docker run --env=MYSQL_PWD=*** db" },
	{ "mount -o user=me,pass=hunter2 a b", "mount -o user=me,pass=*** a b" },
	{ "psql 'host=db password=hunter2'", "psql 'host=db password=***'" },
	{ "app 'Server=db;Pwd = hunter2;'", "app 'Server=db;Pwd = ***'" },
	{ "psql postgres://me:hunter2@db:5432/shop", "psql postgres://***@db:5432/shop" },
	{ "app --url=amqp://me:hun/ter@2@mq/", "app --url=amqp://***@mq/" },
	{ "git clone https://hunter2@host/a.git", "git clone https://***@host/a.git" },
	{ "app redis://:hunter2@cache", "app redis://***@cache" },
	{ "app 'me:hunter2@tcp(db)/shop'", "app '***@tcp(db)/shop'" },
	{ "wget 'http://host/?a=1&access_token=hunter2'",
	  "wget 'http://host/?a=1&access_token=***'" },
	{ "curl -H 'Authorization: Bearer hunter2' x", "curl -H 'Authorization: ***' x" },
	{ "curl -HX-Api-Key:hunter2 x", "curl -HX-Api-Key:*** x" },
	{ "wget '--header=Cookie: id=hunter2'", "wget '--header=Cookie: ***'" },
	{ "curl -d '{\"user\": \"me\", \"password\": \"hunter2\"}'",
	  "curl -d '{\"user\": \"me\", \"password\": ***'" },
	{ "curl -sSu me:hunter2 --user=me:hunter2 x", "curl -sSu *** --user=*** x" },
	{ "mysql -uapp -phunter2 shop", "mysql -uapp -p*** shop" },
	{ "sudo -u db /usr/bin/mysqldump -phunter2", "sudo -u db /usr/bin/mysqldump -p***" },
	{ "redis-cli -p 6379 -a hunter2 ping", "redis-cli -p 6379 -a *** ping" },
	{ "redis-cli auth hunter2", "redis-cli auth ***" },
	{ "redis-cli AUTH me hunter2", "redis-cli AUTH *** ***" },
	{ "app -H token:a@hunter2", "app -H token:***" },
	{ "redis-server --requirepass hunter2", "redis-server --requirepass ***" },
	{ "sshpass -p hunter2 ssh host", "sshpass -p *** ssh host" },
	{ "docker login -u me -p hunter2", "docker login -u me -p ***" },
	{ "openssl enc -pass pass:hunter2 -k hunter2", "openssl enc -pass *** -k ***" },
	{ "smbclient -U me%hunter2 //host/a", "smbclient -U *** //host/a" },
	{ "sqlplus -S me/hunter2@db", "sqlplus -S ***" },
	{ "aws configure set aws_secret_access_key hunter2",
	  "aws configure set aws_secret_access_key ***" },
	{ "psql -c 'alter user me password '\\''hunter2'\\'''",
	  "psql -c 'alter user me password ***'" },
	{ "db -e 'create user me identified by \"hunter2\"'",
	  "db -e 'create user me identified by ***'" },
	{ "env NO_PROXY_PASSWORD=hunter2 app", "env NO_PROXY_PASSWORD=*** app" },
	{ "ssh -o 'ProxyCommand=sshpass -p hunter2 ssh a' b",
	  "ssh -o 'ProxyCommand=sshpass -p *** ssh a' b" },
	{ "app '--exec=mysql -phunter2'", "app '--exec=mysql -p***'" },
	{ "curl https://hooks.slack.com/services/hunter2", "curl https://hooks.slack.com/***" },
	{ "app ghp_hunter2hunter2hunter2", "app ***" },
	{ "/bin/sh -c 'TOKEN=hunter2 make -j2 | tee log'",
	  "/bin/sh -c 'TOKEN=*** make -j2 | tee log'" },
	{ "ssh host 'cd /; mysql -phunter2'", "ssh host 'cd /; mysql -p***'" },
	{ "bash -lc 'sh -c \"app --token hunter2\"'",
	  "bash -lc 'sh -c '\\''app --token ***'\\'''" },
	{ "mysql -tCphunter2", "mysql -tCp***" },
	{ "curl -Znu me:hunter2 x", "curl -Znu *** x" },
	{ "db -e 'select password(\"hunter2\")'", "db -e 'select password(***'" },
	{ "curl -d '<password>hunter2</password>'", "curl -d '<password>***'" },
	{ "redis-cli acl setuser me '>hunter2'", "redis-cli acl setuser *** ***" },
	{ "npm config set //host/:_authToken hunter2", "npm config set //host/:_authToken ***" },
	{ "twine upload -p hunter2", "twine upload -p ***" },
	{ "vault operator unseal hunter2", "vault operator unseal ***" },
	{ "curl https://api.telegram.org/bot1:hunter2/a", "curl https://api.telegram.org/bot***" },
	/* Titles, which have no quotes or stray ones. */
	{ "worker: it's up --password hunter2", "worker: 'its up --password ***'" },
	{ "worker --password=hun;ter2", "worker --password=***" },
	{ "curl -H Authorization: Bearer hunter2", "curl -H Authorization: *** ***" },
	/* Cut at the recorder's limit. */
	{ "app --password=hunt…", "app --password=***" },
	{ "app https://me:hunt…", "app https://***" },
};

TEST(secrets_among_arguments_are_masked)
{
	check_rewritings(command_mask, secret_arguments, ARRAY_LENGTH(secret_arguments));
}

TEST(secrets_in_scripts_are_masked)
{
	static const struct rewriting rows[] = {
		{ "A=1 TOKEN='hunter2 too' make  -j2 >log", "A=1 TOKEN=*** make  -j2 >log" },
		{ "export API_KEY=\"hunter2\";app&&app --pass\\\nword hunter2",
		  "export API_KEY=***;app&&app --pass\\\nword ***" },
		{ "mysql -phunter2 | mkdir -p a", "mysql -p*** | mkdir -p a" },
		{ "x=$(curl -u me:hunter2 a)", "x=$(curl -u *** a)" },
		{ "app \"$(mysql -phunter2)\"", "app '$(mysql -p***)'" },
		{ "TOKEN=$(echo hunter2) app", "TOKEN=*** app" },
		{ "echo hunter2 | docker login --password-stdin a",
		  "echo *** | docker login --password-stdin a" },
		{ "sudo -S id <<< hunter2", "sudo -S id <<< ***" },
	};

	check_rewritings(command_mask_script, rows, ARRAY_LENGTH(rows));
}

TEST(commands_without_secrets_stay_as_they_are)
{
	static const struct rewriting rows[] = {
		{ .from = "" },
		{ .from = "gcc -DHAVE_KEY token.c -lsecret -p -o auth.o" },
		{ .from = "mkdir -p a && ssh -p 22 me@host 'echo \"a  b\"' 2>&1 | sort -u" },
		{ .from = "git log --author=me --no-password x --password-file a --bypass b" },
		{ .from = "llm --max-tokens 100 --tokenizer bert --keyboard us" },
		{ .from = "psql --password --host db" },
		{ .from = "curl http://host:8080/a@b http://[::1]:80/ https://registry/@scope/a" },
		{ .from = "ld -plugin-opt=-pass-through=-lgcc" },
		{ .from = "cargo test auth::login" },
		{ .from = "ssh host 'make-key >log'" },
		{ .from = "python3 -c 'print(d.keys())'" },
		{ .from = "postgres: me shop [local] idle" },
		{ .from = "it's \"not closed \\" },
	};

	check_rewritings(command_mask, rows, ARRAY_LENGTH(rows));
	check_rewritings(command_mask_script, rows, ARRAY_LENGTH(rows));
}

TEST(a_secret_is_masked_at_any_depth_of_quoting)
{
	struct buffer command = { 0 };

	buffer_printf(&command, "mysql -phunter2");
	for (int depth = 0; depth < 8; depth++) {
		AUTO_FREE char *inner = buffer_text(&command);
		AUTO_FREE char *masked = command_mask(inner);

		assert_null(strstr(masked, "hunter2"));
		command = (struct buffer){ 0 };
		buffer_printf(&command, depth % 2 ? "ssh host " : "sh -c ");
		text_append_shell_word(&command, inner);
	}
	buffer_free(&command);
}

TEST(an_outline_has_the_program_its_options_and_its_files)
{
	static const struct rewriting rows[] = {
		{ "", "" },
		{ "/usr/bin/app -v --fast --jobs=8 hunter2 a/b+c= 'x y'",
		  "/usr/bin/app -v --fast --jobs=… …" },
		{ "app -xhunter2 -x1234 -xzf -name=hunter2 -Dx=hunter2",
		  "app -x… -x… -xzf -name=… -D…" },
		{ "cc1 -quiet /src/hunter2/parse.c -o /tmp/a.s", "cc1 -quiet parse.c -o a.s" },
		{ "gcc -O2 -Wall -Dhunter2 a.o -o build/server",
		  "gcc -O2 -Wall -D… a.o -o server" },
		{ "app -o hunter2 --input=data/a.csv", "app -o … --input=a.csv" },
		{ "app --password a.txt --token -abc", "app --password … --token …" },
		{ "curl https://host/hunter2.json a.b.hunter2", "curl …" },
		{ "java -jar a.jar -phunter2", "java -jar a.jar -p…" },
		{ "go run a.go -phunter2", "go … a.go -p…" },
		{ "find -exec app -phunter2", "find -e… … -p…" },
		{ "python3 -m http.server 80", "python3 -m http.server …" },
		{ "env A=hunter2 ./app b", "env ./app …" },
		{ "'/opt/my app/run' a", "'/opt/my app/run' …" },
		{ "nginx: worker hunter2;ls (x)", "nginx: …" },
		{ "'app hunter2' ''", "app …" },
		{ "me:hunter2@db", "…" },
		{ "sh -ec 'A=hunter2 cc -c a.c && echo hunter2' x",
		  "sh -ec 'cc -c a.c && echo …' …" },
	};

	check_rewritings(command_outline, rows, ARRAY_LENGTH(rows));
	for (size_t index = 0; index < ARRAY_LENGTH(secret_arguments); index++) {
		AUTO_FREE char *outline = command_outline(secret_arguments[index].from);

		assert_null(strstr(outline, "hun"));
	}
}

TEST(an_outline_of_a_target_keeps_its_shape)
{
	static const struct rewriting rows[] = {
		{ .from = "sqlite3 < demo.sql 2>&1 | gzip > /dev/null" },
		{ .from = "redis-server (pid 12), a b (pid 13)" },
		{ .from = "cgroup /system.slice/a.service" },
		{ .from = "the whole machine" },
		{ "A=hunter2 make all; > hunter2 app", "make …; > … app" },
		{ "for a in hunter2; do app $a; done", "for …; do app …; done" },
		{ "cat <<END\nhunter2\nEND", "cat …" },
		{ "a=(hunter2); app", "…" },
		{ "app # a; hunter2", "app …" },
		{ "app --token=hun (pid 12)", "app *** (pid 12)" },
	};

	check_rewritings(command_outline_target, rows, ARRAY_LENGTH(rows));
}

static char *masked_thread_name(const char *name)
{
	char *copy = must_calloc(16, 1);

	strncpy(copy, name, 15);
	secret_mask_thread_name(copy, 16);
	return copy;
}

TEST(titles_are_masked_in_the_names_of_threads)
{
	static const struct rewriting rows[] = {
		{ "db -phunter2", "db ***" },        { "a token=hunter2", "a token=***" },
		{ "amqp://a:hunter", "amqp://***" }, { "my_app secret=h", "my_app secret=*" },
		{ .from = "auth:worker-1" },         { .from = "GC - id=3" },
	};

	check_rewritings(masked_thread_name, rows, ARRAY_LENGTH(rows));
}
