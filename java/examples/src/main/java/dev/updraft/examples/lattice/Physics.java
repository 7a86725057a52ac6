package dev.updraft.examples.lattice;

import dev.updraft.examples.common.Report;
import dev.updraft.examples.lattice.Complex.F64;
import dev.updraft.math.Philox;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** Checks the device's operator against the textbook's, and against symmetries that hold whoever wrote either. */
final class Physics<C extends Complex<C>> {
    private final Theory theory;
    private final Precision<C> precision;
    private final Report report;
    private final List<Site> sites;
    private final Wave psi = Wave.random(new Philox(2));

    Physics(Theory theory, Precision<C> precision, Report report) {
        this.theory = theory;
        this.precision = precision;
        this.report = report;
        sites = theory.sites();
    }

    void check() throws TornadoExecutionPlanException {
        Dirac<C> dirac = new Dirac<>(theory, precision);
        Wave image = dirac.apply(psi, false);
        Wave adjointImage = dirac.apply(psi, true);
        expect("explicit gamma matrices", image, theory.dirac(psi, 1));
        expect("explicit gamma matrices, dagger", adjointImage, theory.dirac(psi, -1));
        adjointIdentity(dirac, image);
        expect("gamma-5 hermiticity", gamma5(dirac.apply(gamma5(psi), false)), adjointImage);
        gaugeCovariance(image);
        planeWave();
    }

    /** The product of phi with M psi equals that of M-dagger phi with psi. */
    private void adjointIdentity(Dirac<C> dirac, Wave image) throws TornadoExecutionPlanException {
        Wave phi = Wave.random(new Philox(3));
        Matrix difference =
                phi.innerProduct(image, sites).minus(dirac.apply(phi, true).innerProduct(psi, sites));
        // A product of random fields grows with the root of the number of terms.
        expect(
                "adjoint identity",
                Math.sqrt(difference.normSquared() / (4.0 * Field.SPINOR_COMPONENTS * sites.size())));
    }

    /** Rotating colours at each site, links included, rotates the result in the same way. */
    private void gaugeCovariance(Wave image) throws TornadoExecutionPlanException {
        Gauge rotations = Gauge.random(new Philox(4), 1);
        Function<Site, Matrix> rotation = site -> rotations.link(site, Axis.X);
        Gauge links = (site, axis) -> rotation.apply(site)
                .times(theory.gauge().link(site, axis))
                .times(rotation.apply(theory.lattice().next(site, axis)).adjoint());
        UnaryOperator<Wave> rotated =
                wave -> site -> Matrix.identity(4).tensor(rotation.apply(site)).times(wave.at(site));
        expect(
                "gauge covariance",
                new Dirac<>(theory.with(links), precision).apply(rotated.apply(psi), false),
                rotated.apply(image));
    }

    /** Without a gauge field, M multiplies a plane wave by 1 - 2 kappa sum(cos p - i gamma sin p). */
    private void planeWave() throws TornadoExecutionPlanException {
        Matrix factor = Matrix.identity(4);
        for (Axis axis : Axis.values()) {
            double p = momentum(axis);
            Matrix term = Matrix.identity(4)
                    .times(Math.cos(p))
                    .minus(Theory.gamma(axis).times(new F64(0, Math.sin(p))));
            factor = factor.minus(term.times(2 * theory.kappa()));
        }
        Matrix amplitude = psi.at(sites.getFirst());
        Theory free = new Theory(theory.lattice(), Gauge.FREE, theory.kappa(), 0);
        expect(
                "free plane wave",
                new Dirac<>(free, precision).apply(planeWave(amplitude), false),
                planeWave(factor.tensor(Matrix.identity(3)).times(amplitude)));
    }

    private Wave planeWave(Matrix amplitude) {
        return site -> {
            double phase = Stream.of(Axis.values())
                    .mapToDouble(axis -> momentum(axis) * site.along(axis))
                    .sum();
            return amplitude.times(new F64(Math.cos(phase), Math.sin(phase)));
        };
    }

    /** Antiperiodic time takes a half-integer number of waves. */
    private double momentum(Axis axis) {
        double waves = switch (axis) {
            case X, Z -> 1;
            case Y -> -1;
            case T -> 1.5;
        };
        return 2 * Math.PI * waves / theory.lattice().extent(axis);
    }

    private static Wave gamma5(Wave wave) {
        Matrix gamma5 = Stream.of(Axis.values())
                .map(Theory::gamma)
                .reduce(Matrix::times)
                .orElseThrow()
                .tensor(Matrix.identity(3));
        return site -> gamma5.times(wave.at(site));
    }

    private void expect(String what, Wave got, Wave want) {
        expect(what, got.errorFrom(want, sites));
    }

    private void expect(String what, double error) {
        report.within(precision.name() + ": " + what, error, precision.tolerance());
    }
}
