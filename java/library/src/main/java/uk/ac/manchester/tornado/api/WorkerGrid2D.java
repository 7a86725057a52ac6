package uk.ac.manchester.tornado.api;

/** A grid of threads along two axes. */
public class WorkerGrid2D extends AbstractWorkerGrid {
    /** The number of axes. */
    public static final int DIM = 2;

    /** Creates a grid of {@code x} by {@code y} threads. */
    public WorkerGrid2D(int x, int y) {
        super(x, y, 1);
    }

    @Override
    public int dimension() {
        return DIM;
    }
}
