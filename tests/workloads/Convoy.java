// Eight threads queue for one lock, beside an idle pool. usage: Convoy monitor|lock
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

public class Convoy {
    static final ReentrantLock LEDGER = new ReentrantLock();

    static void handle(boolean usesMonitor) throws InterruptedException {
        if (usesMonitor) {
            synchronized (Convoy.class) {
                Thread.sleep(10);
            }
        } else {
            LEDGER.lock();
            Thread.sleep(10);
            LEDGER.unlock();
        }
        Thread.sleep(1);
    }

    public static void main(String[] arguments) throws InterruptedException {
        boolean usesMonitor = arguments[0].equals("monitor");
        Thread[] threads = new Thread[8];

        new ThreadPoolExecutor(12, 12, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>())
            .prestartAllCoreThreads();
        for (int index = 0; index < threads.length; index++) {
            threads[index] = new Thread(() -> {
                try {
                    for (int round = 0; round < 12; round++)
                        handle(usesMonitor);
                } catch (InterruptedException interrupted) {
                    System.exit(1);
                }
            }, "request");
            threads[index].start();
        }
        for (Thread thread : threads)
            thread.join();
        System.exit(0);
    }
}
