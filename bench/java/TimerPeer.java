import io.netty.util.HashedWheelTimer;
import io.netty.util.Timeout;
import io.netty.util.TimerTask;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The adapters for Netty's wheel and the JDK's scheduler. Neither can move a timer. */
interface TimerPeer {
    /** One object serves both, so that arming wraps nothing. */
    interface Task extends Runnable, TimerTask {
        @Override
        default void run(Timeout timeout) {
            run();
        }
    }

    Object arm(Task task, long delay);

    boolean cancel(Object handle);

    static TimerPeer chosen(int threads, long tick) {
        return Harness.text("peer").equals("netty") ? netty(tick) : jdk(threads);
    }

    private static TimerPeer netty(long tick) {
        // Longer than any delay here, so that no timer is visited before it is due.
        var wheel = new HashedWheelTimer(tick, TimeUnit.NANOSECONDS, 1 << 19);
        return new TimerPeer() {
            public Object arm(Task task, long delay) {
                return wheel.newTimeout(task, delay, TimeUnit.NANOSECONDS);
            }

            public boolean cancel(Object handle) {
                return ((Timeout)handle).cancel();
            }
        };
    }

    private static TimerPeer jdk(int threads) {
        var pool = new ScheduledThreadPoolExecutor(threads);
        pool.setRemoveOnCancelPolicy(true); // or cancelled timers stay until their deadline
        return new TimerPeer() {
            public Object arm(Task task, long delay) {
                return pool.schedule(task, delay, TimeUnit.NANOSECONDS);
            }

            public boolean cancel(Object handle) {
                return ((Future<?>)handle).cancel(false);
            }
        };
    }
}
