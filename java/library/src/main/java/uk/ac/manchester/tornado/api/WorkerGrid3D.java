package uk.ac.manchester.tornado.api;

/** A grid of threads along three axes. */
public class WorkerGrid3D extends AbstractWorkerGrid {
    /** The number of axes. */
    public static final int DIM = 3;

    /** Creates a grid of {@code x} by {@code y} by {@code z} threads. */
    public WorkerGrid3D(int x, int y, int z) {
        super(x, y, z);
    }

    @Override
    public int dimension() {
        return DIM;
    }
}
