package workloads;

import java.util.OptionalDouble;
import yardstick.Heap;
import yardstick.Workload;

/** A workload that is judged against the limits of an H100 rather than against a twin. */
abstract class Bounded extends Workload {
    /** Measured with a device-to-device copy, reads and writes together. */
    private static final double BYTES_PER_MICROSECOND = 2990e3;

    /** 132 multiprocessors at 1980 MHz. */
    private static final double MULTIPROCESSOR_CYCLES_PER_MICROSECOND = 132 * 1980;

    /** Results a multiprocessor gives each cycle. Without contraction, a multiply and an add count as two. */
    enum Unit {
        FLOAT(128),
        DOUBLE(64),
        /** 64 lanes, each of which fuses two operations: a multiply and an add, or an add and a minimum. */
        INT(128),
        /** Tensor cores, on dense halves. */
        TENSOR_HALF(4096),
        /** Tensor cores, on dense bytes. */
        TENSOR_BYTE(8192);

        private final int perCycle;

        Unit(int perCycle) {
            this.perCycle = perCycle;
        }
    }

    /** The bytes that must cross the memory bus, and the arithmetic that the source asks for. */
    record Cost(double bytes, double operations, Unit unit) {}

    abstract Cost cost();

    @Override
    protected final OptionalDouble bound() {
        Cost cost = cost();
        double cycles = cost.operations() / cost.unit().perCycle;
        return OptionalDouble.of(
                Math.max(cost.bytes() / BYTES_PER_MICROSECOND, cycles / MULTIPROCESSOR_CYCLES_PER_MICROSECOND));
    }

    @Override
    protected final Runnable onJvm(Heap heap) {
        throw new UnsupportedOperationException("only the yardstick's workloads have a version for --jvm");
    }
}
