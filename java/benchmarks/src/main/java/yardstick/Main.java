package yardstick;

/** The public workloads. See {@link Harness} for the command line. */
public final class Main {
    private Main() {}

    public static void main(String[] args) {
        harness().runAndExit(args);
    }

    /** A harness that holds the yardstick's workloads. */
    public static Harness harness() {
        return new Harness()
                .add("saxpy", Saxpy::new)
                .add("blackscholes", BlackScholes::new)
                .add("sum", Sum::new)
                .add("sgemm", Sgemm::new)
                .add("matvec", Matvec::new)
                .add("transpose", Transpose::new)
                .add("conv2d", Conv2d::new)
                .add("jacobi", Jacobi::new)
                .add("nbody", NBody::new)
                .add("mandelbrot", Mandelbrot::new)
                .add("dft", Dft::new)
                .add("softmax", Softmax::new)
                .add("histogram", Histogram::new)
                .add("chain", Chain::new)
                .group("yardstick")
                .add("launch", _ -> new Increments(1), Mode.RESIDENT)
                .add("launch100", _ -> new Increments(100), Mode.RESIDENT)
                .add("roundtrip", _ -> new Increments(1), Mode.TRANSFER)
                .group("overheads");
    }
}
