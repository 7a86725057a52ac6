package uk.ac.manchester.tornado.api;

import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** The sizes that grids of one, two and three dimensions share. */
public abstract class AbstractWorkerGrid implements WorkerGrid {
    /** The number of threads along each axis. */
    protected long[] globalWork;

    /** The size of a work-group, or null if the runtime chooses it. */
    protected long @Nullable [] localWork;

    /** The number of work-groups along each axis, or null. */
    protected long @Nullable [] numOfWorkgroups;

    /** What is added to global thread ids. */
    protected long[] globalOffset = new long[3];

    /** Creates a grid with the given number of threads along each axis. */
    protected AbstractWorkerGrid(long x, long y, long z) {
        globalWork = new long[] {x, y, z};
    }

    @Override
    public long[] getGlobalWork() {
        return globalWork;
    }

    @Override
    public long @Nullable [] getLocalWork() {
        return localWork;
    }

    @Override
    public long @Nullable [] getNumberOfWorkgroups() {
        return numOfWorkgroups;
    }

    @Override
    public long[] getGlobalOffset() {
        return globalOffset;
    }

    @Override
    public void setGlobalWork(long x, long y, long z) {
        globalWork = new long[] {x, y, z};
    }

    @Override
    public void setLocalWork(long x, long y, long z) {
        if (x < 1 || y < 1 || z < 1) {
            throw new TornadoRuntimeException("A work-group cannot be " + x + " by " + y + " by " + z
                    + ". Give 1 for an unused axis, or call setLocalWorkToNull() to let the runtime choose.");
        }
        localWork = new long[] {x, y, z};
        numOfWorkgroups = new long[] {globalWork[0] / x, globalWork[1] / y, globalWork[2] / z};
    }

    @Override
    public void setGlobalOffset(long x, long y, long z) {
        globalOffset = new long[] {x, y, z};
    }

    @Override
    public void setLocalWorkToNull() {
        localWork = null;
    }

    @Override
    public void setNumberOfWorkgroupsToNull() {
        numOfWorkgroups = null;
    }
}
