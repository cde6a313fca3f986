import java.util.Arrays;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicLong;

/** The workloads of timers/workload.c. Each first runs at a small size, to warm the JVM up. */
final class Timers {
    private static final long FAR = 120 * Harness.SECOND;
    private static final String[] PHASES = {"arm", "postpone", "pair", "cancel"};
    private static final TimerPeer peer = TimerPeer.chosen(1, Harness.seconds("tick"));
    private static final AtomicLong fired = new AtomicLong(); // one thread writes it
    private static final TimerPeer.Task count = () -> fired.lazySet(fired.get() + 1);

    private final int live;
    private final long[] delays;
    private final int[] shuffled, reshuffled;
    private final Object[] handles;

    private Timers(int live, long shortest, long span) {
        this.live = live;
        handles = new Object[live];
        delays = new long[live];
        Arrays.setAll(delays, id -> shortest + (long)(Harness.draw(id) * span));
        shuffled = new int[live];
        for (int i = 0; i < live; i++) {
            int other = (int)(Harness.draw(live + i) * (i + 1));
            shuffled[i] = shuffled[other];
            shuffled[other] = i;
        }
        reshuffled = Arrays.stream(shuffled).map(id -> shuffled[id]).toArray();
    }

    private static void awaitFirings(long total, long pause) {
        Harness.await(() -> fired.get() >= total, pause);
        Harness.check(fired.getAndSet(0) == total, "too many firings");
    }

    /** Netty takes in every cancel, and then arms in order, before it can fire this one. */
    private static void settle() {
        peer.arm(count, 0);
        awaitFirings(1, 2 * Harness.MILLISECOND);
    }

    private static void cancel(Object handle) {
        Harness.check(peer.cancel(handle), "a cancel failed");
    }

    private void armAll() {
        for (int id = 0; id < live; id++)
            handles[id] = peer.arm(count, delays[id]);
    }

    private void postponeAll() {
        for (int i = 0; i < live; i++) {
            cancel(handles[shuffled[i]]);
            handles[shuffled[i]] = peer.arm(count, delays[i] + FAR);
        }
    }

    private void armAndCancel() {
        for (int i = 0; i < live; i++)
            cancel(peer.arm(count, delays[i] + FAR));
    }

    private void cancelAll() {
        for (int i = 0; i < live; i++)
            cancel(handles[reshuffled[i]]);
    }

    /** Nanoseconds per call by phase: the caller's, then the process's. */
    private double[][] timePhases(int cycles) {
        Runnable[] phases = {this::armAll, this::postponeAll, this::armAndCancel, this::cancelAll};
        double[][] costs = new double[phases.length][2];
        for (int i = 0; i < cycles * phases.length; i++) {
            double[] cost = costs[i % phases.length];
            long cpu = Harness.processCpu();
            long began = System.nanoTime();
            phases[i % phases.length].run();
            cost[0] += (double)(System.nanoTime() - began) / cycles / live;
            settle();
            cost[1] += (double)(Harness.processCpu() - cpu) / cycles / live;
        }
        return costs;
    }

    static void calls() {
        new Timers(10_000, FAR, FAR / 2).timePhases(40);
        var timers = new Timers(Harness.count("live"), FAR, FAR / 2);
        System.gc();
        double[][] costs = timers.timePhases(Harness.count("cycles"));
        for (int i = 0; i < PHASES.length; i++) {
            Harness.report(PHASES[i] + "_ns", costs[i][0]);
            Harness.report(PHASES[i] + "_cpu_ns", costs[i][1]);
        }
    }

    private double cpuToFire() {
        long cpu = Harness.processCpu();
        armAll();
        awaitFirings(live, 20 * Harness.MILLISECOND);
        return (double)(Harness.processCpu() - cpu) / live;
    }

    static void fire() {
        for (int i = 0; i < 15; i++)
            new Timers(30_000, 0, 15 * Harness.MILLISECOND).cpuToFire();
        var timers = new Timers(Harness.count("live"), 0, Harness.seconds("span"));
        System.gc();
        Harness.report("cpu_ns", timers.cpuToFire());
    }

    private void armAndCancelNext(int own, int share, Phaser phaseEnd) {
        int next = (own + share) % live;
        for (int cycles = Harness.count("cycles"); cycles > 0; cycles--) {
            for (int id = own; id < own + share; id++)
                handles[id] = peer.arm(count, delays[id]);
            phaseEnd.arriveAndAwaitAdvance();
            for (int id = next; id < next + share; id++)
                cancel(handles[id]);
            phaseEnd.arriveAndAwaitAdvance();
        }
    }

    static void across() throws InterruptedException {
        int share = Harness.count("live");
        Thread[] threads = new Thread[Harness.count("threads")];
        var timers = new Timers(share * threads.length, FAR, FAR / 2);
        var phaseEnd = new Phaser(threads.length);
        long cpu = 0, wall = 0;
        for (int lap = 0; lap < 4; lap++) {
            Arrays.setAll(
                threads,
                i -> new Thread(() -> timers.armAndCancelNext(i * share, share, phaseEnd)));
            cpu = Harness.processCpu();
            long began = System.nanoTime();
            Arrays.stream(threads).forEach(Thread::start);
            for (Thread thread : threads)
                thread.join();
            wall = System.nanoTime() - began;
            settle();
        }
        double pairs = (double)timers.live * Harness.count("cycles");
        Harness.report("pair_ns", wall / pairs);
        Harness.report("pair_cpu_ns", (Harness.processCpu() - cpu) / pairs);
    }

    private long[] lateness() {
        long[] lateness = new long[live];
        long began = System.nanoTime();
        for (int i = 0; i < live; i++) {
            int id = i;
            lateness[id] = -(began + delays[id]);
            peer.arm(() -> {
                lateness[id] += System.nanoTime();
                count.run();
            }, began + delays[id] - System.nanoTime());
        }
        awaitFirings(live, 20 * Harness.MILLISECOND);
        return lateness;
    }

    static void late() {
        for (int i = 0; i < 15; i++)
            new Timers(20_000, 0, 15 * Harness.MILLISECOND).lateness();
        var timers =
            new Timers(Harness.count("due"), Harness.seconds("lead"), Harness.seconds("span"));
        System.gc();
        Harness.reportDelays(timers.lateness());
    }
}
