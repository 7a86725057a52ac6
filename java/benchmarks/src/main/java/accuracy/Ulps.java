package accuracy;

import java.util.List;
import java.util.Locale;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/**
 * Measures the worst error of each one-argument float function on the default device, against the same device's double
 * arithmetic. With no argument it tries all 2^32 floats; with an odd stride, every so many.
 */
public final class Ulps {
    private static final double LIMIT = 2;
    private static final int MAX_LANES = 1 << 20;

    private interface FloatFunction {
        float apply(float x);
    }

    private record Subject(String name, FloatFunction function, DoubleUnaryOperator exact) {}

    private static final List<Subject> SUBJECTS = List.of(
            new Subject("sin", TornadoMath::sin, Math::sin),
            new Subject("cos", TornadoMath::cos, Math::cos),
            new Subject("tan", TornadoMath::tan, Math::tan),
            new Subject("sinpi", TornadoMath::sinpi, x -> x % 1 == 0 ? x * 0 : Math.sin(x % 2 * Math.PI)),
            new Subject("cospi", TornadoMath::cospi, x -> Math.abs(x % 1) == 0.5 ? 0 : Math.cos(x % 2 * Math.PI)),
            new Subject("asin", TornadoMath::asin, Math::asin),
            new Subject("acos", TornadoMath::acos, Math::acos),
            new Subject("atan", TornadoMath::atan, Math::atan),
            new Subject("exp", TornadoMath::exp, Math::exp),
            new Subject("tanh", TornadoMath::tanh, Math::tanh),
            new Subject("log", TornadoMath::log, Math::log),
            new Subject("log2", TornadoMath::log2, x -> Math.log(x) / Math.log(2)),
            new Subject("asinh", TornadoMath::asinh, Ulps::asinh),
            new Subject("acosh", TornadoMath::acosh, x -> x < 1 ? Double.NaN : Math.log(x + Math.sqrt(x * x - 1))),
            new Subject("sqrt", TornadoMath::sqrt, Math::sqrt),
            new Subject("toRadians", TornadoMath::toRadians, Math::toRadians));

    private Ulps() {}

    /** Prints one row a function, and exits with 1 if any is 2 ulp off or more, and with 2 on bad arguments. */
    public static void main(String[] args) throws TornadoExecutionPlanException {
        if (args.length > 1 || (args.length == 1 && !args[0].matches("[0-9]{0,8}[13579]"))) {
            System.err.println("arguments: [an odd stride of up to nine digits]");
            System.exit(2);
        }
        int stride = args.length == 0 ? 1 : Integer.parseInt(args[0]);
        System.out.println("function\tworst_ulps\tat\tstatus");
        boolean allOk = true;
        for (Subject subject : SUBJECTS) {
            allOk &= measure(subject, stride);
        }
        System.exit(allOk ? 0 : 1);
    }

    private static boolean measure(Subject subject, int stride) throws TornadoExecutionPlanException {
        long inputs = Math.ceilDiv(1L << 32, stride);
        int lanes = (int) Math.min(inputs, MAX_LANES);
        FloatArray errors = new FloatArray(lanes);
        FloatArray arguments = new FloatArray(lanes);
        errors.init(Float.NaN);
        TaskGraph graph = new TaskGraph(subject.name())
                .task(
                        "sweep",
                        Ulps::sweep,
                        subject.function(),
                        subject.exact(),
                        stride,
                        (int) Math.ceilDiv(inputs, lanes),
                        errors,
                        arguments)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, errors, arguments);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
        }
        int worst = IntStream.range(0, lanes)
                .reduce((a, b) -> Float.compare(errors.get(b), errors.get(a)) > 0 ? b : a)
                .orElseThrow();
        boolean ok = errors.get(worst) < LIMIT;
        System.out.printf(
                Locale.ROOT,
                "%s\t%.3f\t%a\t%s%n",
                subject.name(),
                errors.get(worst),
                arguments.get(worst),
                ok ? "ok" : "WRONG");
        return ok;
    }

    private static void sweep(
            FloatFunction function,
            DoubleUnaryOperator exact,
            int stride,
            int rounds,
            FloatArray errors,
            FloatArray arguments) {
        for (@Parallel int lane = 0; lane < errors.getSize(); lane++) {
            float worst = -1;
            float worstAt = 0;
            for (int round = 0; round < rounds; round++) {
                float x = Float.intBitsToFloat((round * errors.getSize() + lane) * stride);
                float error = ulps(function.apply(x), exact.applyAsDouble(x));
                if (error > worst) {
                    worst = error;
                    worstAt = x;
                }
            }
            errors.set(lane, worst);
            arguments.set(lane, worstAt);
        }
    }

    /** Zeros, infinities and NaN must be matched exactly, or the error is infinite. */
    private static float ulps(float got, double want) {
        if (want == 0 || !Float.isFinite((float) want) || Float.isNaN(got)) {
            return Float.compare(got, (float) want) == 0 ? 0 : Float.POSITIVE_INFINITY;
        }
        return (float) (Math.abs(got - want) / Math.max(Math.ulp(want) * 0x1p29, Float.MIN_VALUE));
    }

    private static double asinh(double x) {
        double a = Math.abs(x);
        return Double.isInfinite(x) ? x : Math.copySign(Math.log1p(a + a * a / (1 + Math.sqrt(a * a + 1))), x);
    }
}
