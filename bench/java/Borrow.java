import com.zaxxer.hikari.util.ConcurrentBag;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import org.apache.commons.pool2.BasePooledObjectFactory;
import org.apache.commons.pool2.PooledObject;
import org.apache.commons.pool2.impl.DefaultPooledObject;
import org.apache.commons.pool2.impl.GenericObjectPool;
import org.apache.commons.pool2.impl.GenericObjectPoolConfig;

/** The workload of borrow/workload.c, on HikariCP's ConcurrentBag or commons-pool2. */
final class Borrow {
    private static final int STEP = 1024;
    private static final List<Resource> resources = new CopyOnWriteArrayList<>();
    private static long cycles;

    /** Its state is kept as HikariCP's own PoolEntry keeps it. */
    private static final class Resource implements ConcurrentBag.IConcurrentBagEntry {
        private static final AtomicIntegerFieldUpdater<Resource> STATE =
            AtomicIntegerFieldUpdater.newUpdater(Resource.class, "state");
        private volatile int state;
        long uses;
        long pad1, pad2, pad3, pad4, pad5, pad6, pad7, pad8, pad9, pad10, pad11, pad12, pad13;

        public boolean compareAndSet(int expected, int wanted) {
            return STATE.compareAndSet(this, expected, wanted);
        }

        public void setState(int wanted) {
            state = wanted;
        }

        public int getState() {
            return state;
        }
    }

    private interface Pool {
        void cycle() throws Exception;
    }

    private static Resource make() {
        var resource = new Resource();
        resources.add(resource);
        return resource;
    }

    private static Pool hikari(int count) {
        var bag = new ConcurrentBag<Resource>(waiting -> {});
        for (int i = 0; i < count; i++)
            bag.add(make());
        return () -> {
            Resource resource = bag.borrow(1, TimeUnit.MINUTES);
            resource.uses++;
            bag.requite(resource);
        };
    }

    private static Pool commons(int count) throws Exception {
        var config = new GenericObjectPoolConfig<Resource>();
        config.setMaxTotal(count);
        config.setMaxIdle(count);
        config.setJmxEnabled(false);
        var pool = new GenericObjectPool<>(new BasePooledObjectFactory<Resource>() {
            public Resource create() {
                return make();
            }

            public PooledObject<Resource> wrap(Resource resource) {
                return new DefaultPooledObject<>(resource);
            }
        }, config);
        pool.addObjects(count);
        return () -> {
            Resource resource = pool.borrowObject();
            resource.uses++;
            pool.returnObject(resource);
        };
    }

    private static long step(Pool pool) {
        try {
            for (int i = 0; i < STEP; i++)
                pool.cycle();
        } catch (Exception error) {
            throw new IllegalStateException(error);
        }
        return STEP;
    }

    static void run() throws Exception {
        int count = Harness.count("resources");
        Pool pool = Harness.text("peer").equals("hikari") ? hikari(count) : commons(count);
        double rate =
            Harness.race(Harness.count("threads"), thread -> step(pool), done -> cycles += done);
        long uses = resources.stream().mapToLong(resource -> resource.uses).sum();
        Harness.check(uses == cycles, "a resource had two owners");
        Harness.report("mloans_per_s", rate / 1e6);
    }
}
