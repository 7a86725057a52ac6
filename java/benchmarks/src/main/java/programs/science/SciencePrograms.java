package programs.science;

import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import programs.Entry;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;

/** Transforms, solvers, stencils and simulations. */
public final class SciencePrograms {
    public static final List<Entry> ALL = List.of(
            entry("fft1d", Fft1d::new),
            entry("fft2d", Fft2d::new),
            entry("cg", Cg::new),
            entry("cg_plain", CgPlain::new),
            entry("cholesky", Cholesky::new),
            entry("lu", Lu::new),
            entry("trsv", Trsv::new),
            entry("trsm", Trsm::new),
            entry("qr", Qr::new),
            entry("vadv", Vadv::new),
            entry("adi", Adi::new),
            entry("jacobi2d", Jacobi2d::new),
            entry("heat3d", Heat3d::new),
            entry("fdtd2d", Fdtd2d::new),
            entry("cavity", Cavity::new),
            entry("floyd", Floyd::new),
            entry("nw", Nw::new),
            entry("md", Md::new),
            entry("montecarlo", MonteCarlo::new),
            entry("binomial", Binomial::new),
            entry("srad", Srad::new),
            entry("median", Median::new),
            entry("mm2", Mm2::new),
            entry("mm2_dot", Mm2Dot::new),
            entry("azimint", Azimint::new),
            entry("azimint_atomic", AzimintAtomic::new),
            entry("pic", Pic::new),
            entry("pic_atomic", PicAtomic::new));

    private SciencePrograms() {}

    private static Entry entry(String name, Function<Boolean, Program> factory) {
        return new Entry(name, large -> {
            Program program = factory.apply(large);
            return new Job(
                    program.tasks(new TaskGraph(name)),
                    () -> check(name, program, large ? null : factory.apply(false)),
                    program.results());
        });
    }

    /** Checks the program's own measure of error, and compares its results with those of {@code twin} on the JVM, if there is one. */
    private static boolean check(String name, Program program, @Nullable Program twin) {
        double checksum = Results.checksum(program.results()[0]);
        double difference = 0;
        if (twin != null) {
            twin.onJvm();
            difference = Results.difference(twin.results(), program.results());
        }
        double error = program.error();
        System.err.printf(
                Locale.ROOT, "# %s checksum %.9e error %.2e from-jvm %.2e%n", name, checksum, error, difference);
        return difference <= program.tolerance() && error <= program.limit();
    }
}
