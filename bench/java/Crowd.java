import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;

/** The crowd workload of load/, on a ThreadPoolExecutor with either bounded queue. */
final class Crowd {
    private static final int STEP = 256;
    private static final LongAdder ran = new LongAdder(), ranOnCaller = new LongAdder();
    private static double callerShare;

    private static void runOnCaller(Runnable job, ThreadPoolExecutor pool) {
        ranOnCaller.increment();
        job.run();
    }

    private static void waitForRoom(Runnable job, ThreadPoolExecutor pool) {
        try {
            pool.getQueue().put(job);
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    private static void drain(long submitted) {
        Harness.await(() -> ran.sum() >= submitted, 200_000);
        Harness.check(ran.sumThenReset() == submitted, "jobs ran twice");
        callerShare = (double)ranOnCaller.sumThenReset() / submitted;
    }

    static void run() throws Exception {
        int room = Harness.count("room");
        BlockingQueue<Runnable> queue = Harness.text("peer").equals("jdk-array")
                                            ? new ArrayBlockingQueue<>(room)
                                            : new LinkedBlockingQueue<>(room);
        var pool = new ThreadPoolExecutor(Harness.CPUS, Harness.CPUS, 0, TimeUnit.SECONDS, queue,
                                          Harness.text("full").equals("wait") ? Crowd::waitForRoom
                                                                              : Crowd::runOnCaller);
        Runnable job = ran::increment;
        double rate = Harness.race(Harness.count("producers"), producer -> {
            for (int i = 0; i < STEP; i++)
                pool.execute(job);
            return STEP;
        }, Crowd::drain);
        Harness.report("mjobs_per_s", rate / 1e6);
        Harness.report("caller_percent", 100 * callerShare);
    }
}
