import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;

/** The workloads of jobs/, on a JDK single-thread executor per stripe. */
final class Jobs {
    private static final int STEP = 1024, CHECKED_KEYS = 1024, LINE = 16, PICKS = 1 << 20;
    private static final int KEYS = Harness.count("keys");
    private static final Executor[] stripes = Harness.stripes(Harness.CPUS);
    private static final int[] picks = new int[PICKS];
    /** A line per key: its touches, then each producer's next allowed number. */
    private static final int[] lines = new int[KEYS * LINE];
    /** A line per stripe, which counts its jobs. */
    private static final long[] ran = new long[(Harness.CPUS + 1) * LINE];
    private static boolean touch;
    private static final int[] sent = new int[LINE * LINE];
    private static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    private static long[] delays;

    private static void run(int key, int producer, int number) {
        if (touch) {
            lines[key * LINE]++;
        } else if (key < CHECKED_KEYS) {
            Harness.check(number >= lines[key * LINE + 1 + producer], "out of order");
            lines[key * LINE + 1 + producer] = number + 1;
        }
        ran[(Harness.stripeOf(key, Harness.CPUS) + 1) * LINE]++;
        if (delays != null)
            delays[number] = System.nanoTime() - delays[number];
    }

    private static long submit(int producer, int count) {
        for (int i = 0; i < count; i++) {
            int number = sent[producer * LINE]++;
            int key = picks[(producer * 7919 + number) & (PICKS - 1)];
            stripes[Harness.stripeOf(key, Harness.CPUS)].execute(() -> run(key, producer, number));
        }
        return count;
    }

    private static void drawPicks(boolean zipf) {
        Arrays.setAll(picks, i -> {
            double draw = Harness.draw(i);
            return (int)(zipf ? Math.pow(KEYS + 1, draw) - 1 : KEYS * draw);
        });
    }

    private static void drain() {
        for (Executor stripe : stripes)
            CompletableFuture.runAsync(() -> {}, stripe).join();
    }

    private static void checkAllRan() {
        long submitted = Arrays.stream(sent).asLongStream().sum();
        Harness.check(Arrays.stream(ran).sum() == submitted, "jobs were lost");
        Harness.check(!touch || Arrays.stream(lines).sum() == submitted, "touches were lost");
    }

    static void flood() throws Exception {
        int producers = Harness.count("producers");
        Harness.check(producers < LINE, "too many producers");
        touch = Harness.count("touch") > 0;
        drawPicks(Harness.count("zipf") > 0);
        double rate = Harness.race(producers, producer -> submit(producer, STEP), all -> drain());
        checkAllRan();
        Harness.report("mjobs_per_s", rate / 1e6);
    }

    private static long threadCpu() {
        return threads.getCurrentThreadCpuTime();
    }

    /** Returns the share of a CPU that it took. */
    private static double pace(int count, long gap) {
        Arrays.fill(sent, 0);
        Arrays.fill(lines, 0);
        Arrays.fill(ran, 0);
        delays = new long[count];
        long cpu = threadCpu() - Harness.processCpu();
        long began = System.nanoTime();
        for (int i = 0; i < count; i++) {
            for (long left; (left = began + i * gap - System.nanoTime()) > 0;)
                if (left > 200_000)
                    Harness.sleep(left);
            long first = threadCpu();
            long second = threadCpu();
            delays[i] = System.nanoTime();
            submit(0, 1);
            cpu += threadCpu() - second - (second - first);
        }
        drain();
        cpu += Harness.processCpu() - threadCpu();
        return (double)cpu / (System.nanoTime() - began);
    }

    static void paced() {
        long gap = Harness.SECOND / Harness.count("rate");
        drawPicks(false);
        for (int i = 0; i < 10; i++)
            pace(10_000, 5000);
        Harness.report("cpu_percent", 100 * pace((int)(Harness.seconds("seconds") / gap) + 1, gap));
        checkAllRan();
        Harness.reportDelays(delays);
    }
}
