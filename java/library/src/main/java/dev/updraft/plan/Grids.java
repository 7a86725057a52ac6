package dev.updraft.plan;

import dev.updraft.engine.Grid;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** Turns the user's mutable grids into the engine's. Axes beyond a grid's dimension are ignored. */
final class Grids {
    private Grids() {}

    /** Tells, without allocating, whether freezing {@code grid} would give {@code known}. */
    static boolean same(Grid known, @Nullable WorkerGrid grid) {
        if (grid == null || grid.dimension() != known.dimensions()) {
            return grid == null && known.dimensions() == 0;
        }
        int axes = known.dimensions();
        long[] local = grid.getLocalWork();
        return Arrays.equals(known.global(), 0, axes, grid.getGlobalWork(), 0, axes)
                && Arrays.equals(known.offset(), 0, axes, grid.getGlobalOffset(), 0, axes)
                && (local == null ? known.local()[0] == 0 : Arrays.equals(known.local(), 0, axes, local, 0, axes));
    }

    static Grid freeze(@Nullable WorkerGrid grid, String task) {
        if (grid == null) {
            return Grid.NONE;
        }
        int axes = grid.dimension();
        if (axes < 1 || axes > 3) {
            throw new TornadoRuntimeException("The grid of " + task + " has " + axes + " dimensions, not 1, 2 or 3");
        }
        long[] local = grid.getLocalWork();
        Grid frozen = new Grid(
                axes,
                padded(grid.getGlobalWork(), axes, 1),
                local == null ? new long[3] : padded(local, axes, 1),
                padded(grid.getGlobalOffset(), axes, 0));
        for (int axis = 0; axis < axes; axis++) {
            long size = frozen.global()[axis];
            long offset = frozen.offset()[axis];
            if (size < 0 || offset < 0 || size > Integer.MAX_VALUE - offset) {
                throw new TornadoRuntimeException("The grid of " + task + " has " + size + " threads from " + offset
                        + " along one axis. Thread ids must lie between 0 and " + Integer.MAX_VALUE + ".");
            }
        }
        return frozen;
    }

    private static long[] padded(long[] sizes, int axes, long unused) {
        long[] three = {unused, unused, unused};
        System.arraycopy(sizes, 0, three, 0, axes);
        return three;
    }
}
