package applications;

import dev.updraft.algorithms.Fft;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/** Two electron beams in a periodic plane, by the electrostatic particle-in-cell method. */
final class ParticleInCell implements Problem {
    private static final double DT = 0.2;

    private static final class Particle {
        double x;
        double y;
        double vx;
        double vy;
    }

    private final int n;
    private final int steps;
    private final Particle[] particles;
    private final double[] green;
    private final double[] density;
    private final double[] spectrum;
    private final double[] potential;
    private final double[] ex;
    private final double[] ey;
    private final double[] kinetic;

    ParticleInCell(boolean large) {
        n = large ? 256 : 32;
        steps = large ? 16 : 4;
        particles = new Particle[n * n * (large ? 32 : 8)];
        Arrays.setAll(particles, i -> new Particle());
        int columns = n / 2 + 1;
        green = new double[n * columns];
        for (int k = 1; k < green.length; k++) {
            int row = k / columns;
            green[k] = 1 / (4 - 2 * Math.cos(2 * Math.PI * row / n) - 2 * Math.cos(2 * Math.PI * (k % columns) / n));
        }
        density = new double[n * n];
        spectrum = new double[2 * green.length];
        potential = new double[n * n];
        ex = new double[n * n];
        ey = new double[n * n];
        kinetic = new double[steps];
    }

    private int node(int i, int j) {
        return Math.floorMod(j, n) * n + Math.floorMod(i, n);
    }

    private double wrap(double position) {
        return position - n * Math.floor(position / n);
    }

    private void deposit(@Reduce double[] grid) {
        double charge = (double) grid.length / particles.length;
        for (@Parallel int k = 0; k < particles.length; k++) {
            Particle p = particles[k];
            int i = (int) p.x;
            int j = (int) p.y;
            double a = p.x - i;
            double b = p.y - j;
            grid[node(i, j)] += charge * (1 - a) * (1 - b);
            grid[node(i + 1, j)] += charge * a * (1 - b);
            grid[node(i, j + 1)] += charge * (1 - a) * b;
            grid[node(i + 1, j + 1)] += charge * a * b;
        }
    }

    private void solveField() {
        Fft.forwardReal(density, spectrum, n, n);
        for (@Parallel int k = 0; k < green.length; k++) {
            spectrum[2 * k] *= green[k];
            spectrum[2 * k + 1] *= green[k];
        }
        Fft.inverseReal(spectrum, potential, n, n);
        for (@Parallel int j = 0; j < n; j++) {
            for (@Parallel int i = 0; i < n; i++) {
                ex[j * n + i] = 0.5 * (potential[node(i - 1, j)] - potential[node(i + 1, j)]);
                ey[j * n + i] = 0.5 * (potential[node(i, j - 1)] - potential[node(i, j + 1)]);
            }
        }
    }

    private double gather(double[] field, Particle p) {
        int i = (int) p.x;
        int j = (int) p.y;
        double a = p.x - i;
        double b = p.y - j;
        return (1 - b) * ((1 - a) * field[node(i, j)] + a * field[node(i + 1, j)])
                + b * ((1 - a) * field[node(i, j + 1)] + a * field[node(i + 1, j + 1)]);
    }

    private double push() {
        @Reduce double energy = 0;
        for (@Parallel int k = 0; k < particles.length; k++) {
            Particle p = particles[k];
            p.vx += DT * gather(ex, p);
            p.vy += DT * gather(ey, p);
            p.x = wrap(p.x + DT * p.vx);
            p.y = wrap(p.y + DT * p.vy);
            energy += 0.5 * (p.vx * p.vx + p.vy * p.vy);
        }
        return energy;
    }

    private void simulate() {
        for (@Parallel int k = 0; k < particles.length; k++) {
            Particle p = particles[k];
            p.x = (double) Hash.unit(1, k) * n;
            p.y = (double) Hash.unit(2, k) * n;
            p.vx = (k % 2 == 0 ? 3.0 : -3.0) + Hash.unit(3, k) - 0.5;
            p.vy = Hash.unit(4, k) - 0.5;
        }
        for (int step = 0; step < steps; step++) {
            Arrays.fill(density, 0);
            deposit(density);
            solveField();
            kinetic[step] = push();
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("simulate", () -> simulate());
    }

    @Override
    public void onJvm() {
        simulate();
    }

    @Override
    public Object[] results() {
        return new Object[] {potential, kinetic};
    }

    @Override
    public double tolerance() {
        return 1e-8;
    }
}
