package uk.ac.manchester.tornado.cublas;

/** Tuning for NVIDIA's library. Updraft tunes its own kernels, so these change nothing. */
public final class CuBlasOptions {
    /** Creates the default options. */
    public CuBlasOptions() {}

    /** Returns these options. Updraft's products need no workspace. */
    public CuBlasOptions withWorkspace(long bytes) {
        return this;
    }
}
