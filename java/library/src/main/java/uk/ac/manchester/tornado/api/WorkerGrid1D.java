package uk.ac.manchester.tornado.api;

/** A grid of threads along one axis. */
public class WorkerGrid1D extends AbstractWorkerGrid {
    /** The number of axes. */
    public static final int DIM = 1;

    /** Creates a grid of {@code x} threads. */
    public WorkerGrid1D(int x) {
        super(x, 1, 1);
    }

    @Override
    public int dimension() {
        return DIM;
    }
}
