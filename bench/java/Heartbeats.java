import java.util.concurrent.Executor;
import java.util.concurrent.atomic.LongAdder;

/**
 * The workload of heartbeats/workload.c, on Netty's wheel feeding an executor per stripe, or on the
 * JDK's scheduler, whose threads share one queue.
 */
final class Heartbeats {
    private static final long PERIOD = 100 * Harness.MILLISECOND;
    private static final long BLOCK = 200 * Harness.MILLISECOND;
    private static final long BLOCK_PERIOD = 250 * Harness.MILLISECOND;
    private static final int HEARTS = Harness.count("hearts");
    private static final int THREADS = Harness.count("threads") > 0 ? Harness.count("threads")
                                                                    : Harness.CPUS;
    private static final TimerPeer peer = TimerPeer.chosen(THREADS, Harness.MILLISECOND);
    private static final Executor[] stripes =
        Harness.text("peer").equals("netty") ? Harness.stripes(THREADS) : null;

    private final int beats;
    private final long[] lateness;
    private final LongAdder served = new LongAdder();
    private final long began = System.nanoTime() + PERIOD;

    private Heartbeats(int beats) {
        this.beats = beats;
        lateness = new long[HEARTS * beats];
    }

    private final class Heart {
        private final int key;
        private final TimerPeer.Task task;
        private long due;
        private int beat;

        Heart(int key) {
            this.key = key;
            due = began + (long)(Harness.draw(key) * PERIOD);
            Runnable body = key < HEARTS ? this::serve : this::block;
            task = stripes == null ? body::run
                                   : () -> stripes[Harness.stripeOf(key, THREADS)].execute(body);
        }

        void arm() {
            peer.arm(task, due - System.nanoTime());
        }

        private void serve() {
            for (long time = System.nanoTime(); beat < beats && due <= time; due += PERIOD) {
                lateness[key * beats + beat++] = time - due;
                served.increment();
            }
            if (beat < beats)
                arm();
        }

        private void block() {
            long time = System.nanoTime();
            if (time >= began + beats * PERIOD)
                return;
            Harness.sleep(BLOCK);
            due += ((time - due) / BLOCK_PERIOD + 1) * BLOCK_PERIOD;
            arm();
        }
    }

    private long[] measure(int blockers) {
        for (int key = 0; key < HEARTS + blockers; key++)
            new Heart(key).arm();
        Harness.await(() -> served.sum() == lateness.length, 20 * Harness.MILLISECOND);
        return lateness;
    }

    static void run() {
        new Heartbeats(4).measure(0);
        System.gc();
        Harness.reportDelays(
            new Heartbeats(Harness.count("beats")).measure(Harness.count("blockers")));
    }
}
