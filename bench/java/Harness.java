import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedTransferQueue;
import java.util.concurrent.Phaser;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.IntToLongFunction;
import java.util.function.LongConsumer;

/**
 * The Java side of common/harness.h and common/race.h. Runs as {@code java-peers WORKLOAD peer=NAME
 * name=value...}. Options have no defaults here. One JVM runs one peer, so calls stay monomorphic.
 */
final class Harness {
    static final long MILLISECOND = 1_000_000;
    static final long SECOND = 1_000_000_000;
    static final int CPUS = Runtime.getRuntime().availableProcessors();
    private static final Map<String, String> options = new HashMap<>();

    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        System.loadLibrary("cputime");
        for (int i = 1; i < arguments.length; i++)
            options.put(arguments[i].split("=")[0], arguments[i].split("=")[1]);
        switch (arguments[0]) {
            case "flood" -> Jobs.flood();
            case "paced" -> Jobs.paced();
            case "crowd" -> Crowd.run();
            case "calls" -> Timers.calls();
            case "fire" -> Timers.fire();
            case "across" -> Timers.across();
            case "late" -> Timers.late();
            case "blocked" -> Heartbeats.run();
            case "borrow" -> Borrow.run();
            default -> check(false, "no such workload");
        }
        Runtime.getRuntime().halt(0);
    }

    static native long processCpu();

    static String text(String name) {
        check(options.containsKey(name), "missing option " + name);
        return options.get(name);
    }

    static int count(String name) {
        return (int)Double.parseDouble(text(name));
    }

    static long seconds(String name) {
        return (long)(Double.parseDouble(text(name)) * SECOND);
    }

    /** Executors and timers swallow exceptions, so a failure ends the process itself. */
    static void check(boolean condition, String failure) {
        if (!condition) {
            System.err.println("check failed: " + failure);
            Runtime.getRuntime().halt(1);
        }
    }

    static void report(String metric, double value) {
        System.out.println(metric + " " + value);
    }

    static void reportDelays(long[] delays) {
        Arrays.sort(delays);
        report("early", Arrays.stream(delays).filter(delay -> delay < 0).count());
        report("p50_us", delays[delays.length / 2] / 1e3);
        report("p99_us", delays[(int)(delays.length * 99L / 100)] / 1e3);
        report("max_us", delays[delays.length - 1] / 1e3);
    }

    static void sleep(long duration) {
        for (long end = System.nanoTime() + duration; System.nanoTime() < end;)
            LockSupport.parkNanos(end - System.nanoTime());
    }

    static void await(BooleanSupplier done, long pause) {
        for (long giveUp = System.nanoTime() + 60 * SECOND; !done.getAsBoolean(); sleep(pause))
            check(System.nanoTime() < giveUp, "work was lost");
    }

    static double draw(long n) {
        long bits = (n + 1) * 0x9e3779b97f4a7c15L;
        bits = (bits ^ bits >>> 30) * 0xbf58476d1ce4e5b9L;
        bits = (bits ^ bits >>> 27) * 0x94d049bb133111ebL;
        return ((bits ^ bits >>> 31) >>> 11) * 0x1p-53;
    }

    /** Single-thread executors, for {@link #stripeOf}. */
    static Executor[] stripes(int count) {
        Executor[] stripes = new Executor[count];
        Arrays.setAll(stripes, i -> {
            var stripe =
                new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new LinkedTransferQueue<>());
            stripe.prestartCoreThread();
            return stripe;
        });
        return stripes;
    }

    static int stripeOf(long key, int stripes) {
        return (int)((key * 0x9e3779b97f4a7c15L >>> 32) * stripes >>> 32);
    }

    /** Operations a second after three laps to warm up. Each lap ends with {@code drain}. */
    static double race(int threads, IntToLongFunction step, LongConsumer drain) throws Exception {
        for (int i = 0; i < 3; i++)
            lap(threads, step, drain);
        return lap(threads, step, drain);
    }

    private static double lap(int count, IntToLongFunction step, LongConsumer drain) throws Exception {
        var operations = new LongAdder();
        long length = seconds("seconds");
        long[] began = new long[1];
        var line = new Phaser(count + 1);
        Thread[] threads = new Thread[count];
        Arrays.setAll(threads, index -> new Thread(() -> {
            line.arriveAndAwaitAdvance();
            do
                operations.add(step.applyAsLong(index));
            while (System.nanoTime() - began[0] < length);
        }));
        Arrays.stream(threads).forEach(Thread::start);
        await(() -> line.getArrivedParties() == count, MILLISECOND);
        began[0] = System.nanoTime();
        line.arrive();
        for (Thread thread : threads)
            thread.join();
                drain.accept(operations.sum());
                return operations.doubleValue() * SECOND / (System.nanoTime() - began[0]);
        }
    }
