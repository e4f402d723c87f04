// Eight threads queue for one lock, beside an idle pool.
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <unistd.h>
#include <vector>

static std::mutex ledger, queue;
static std::condition_variable has_job;

__attribute__((noinline)) static void handle()
{
	std::lock_guard<std::mutex> guard(ledger);

	std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

__attribute__((noinline)) static void await_job()
{
	std::unique_lock<std::mutex> guard(queue);

	has_job.wait(guard, [] { return false; });
}

int main()
{
	std::vector<std::thread> threads;

	for (int index = 0; index < 12; index++)
		std::thread(await_job).detach();
	for (int index = 0; index < 8; index++)
		threads.emplace_back([] {
			for (int round = 0; round < 8; round++) {
				handle();
				usleep(1000);
			}
		});
	for (auto &thread : threads)
		thread.join();
	_exit(0);
}
