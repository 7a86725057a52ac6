package applications;

import dev.updraft.algorithms.LinearAlgebra;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Charges by electronegativity equalisation for a library of molecules, then generalised Born solvation energies. */
final class PartialCharges implements Problem {
    private static final int N = 32;
    private static final double WATER = 78.4, OVERLAP = 0.05, LARGEST_RADIUS = 30;

    /** In atomic units. */
    enum Element {
        H(0.264, 0.472, 2.27),
        C(0.230, 0.367, 3.21),
        N(0.268, 0.531, 2.93),
        O(0.277, 0.447, 2.87);
        final double electronegativity, hardness, radius;

        Element(double electronegativity, double hardness, double radius) {
            this.electronegativity = electronegativity;
            this.hardness = hardness;
            this.radius = radius;
        }
    }

    record Atom(Element element, double x, double y, double z) {
        double distanceSquared(Atom other) {
            double dx = x - other.x, dy = y - other.y, dz = z - other.z;
            return dx * dx + dy * dy + dz * dz;
        }

        /** Klopman and Ohno's screened repulsion, which is the hardness for the atom itself. */
        double repulsion(Atom other) {
            double width = 0.5 / element.hardness + 0.5 / other.element.hardness;
            return 1 / Math.sqrt(distanceSquared(other) + width * width);
        }
    }

    private final int molecules;
    private final List<Atom> atoms;
    private final int[] netCharge;
    private final double[] matrices, sides, charges, bornRadii, solvation, mean = new double[1];

    PartialCharges(boolean large) {
        molecules = large ? 32768 : 64;
        atoms = IntStream.range(0, molecules * N).mapToObj(PartialCharges::atom).toList();
        netCharge =
                IntStream.range(0, molecules).map(m -> Hash.below(5, m, 3) - 1).toArray();
        matrices = new double[molecules * N * N];
        sides = new double[molecules * N * 2];
        charges = new double[molecules * N];
        bornRadii = new double[molecules * N];
        solvation = new double[molecules];
    }

    private static Atom atom(int i) {
        return new Atom(
                Element.values()[Hash.below(1, i, 4)],
                3.0 * (i % 4) + 0.5 * Hash.unit(2, i),
                3.0 * (i / 4 % 4) + 0.5 * Hash.unit(3, i),
                3.0 * (i / 16 % 2) + 0.5 * Hash.unit(4, i));
    }

    private void equalise() {
        for (@Parallel int m = 0; m < molecules; m++) {
            for (@Parallel int i = 0; i < N; i++) {
                Atom atom = atoms.get(m * N + i);
                for (int j = 0; j < N; j++) matrices[(m * N + i) * N + j] = atom.repulsion(atoms.get(m * N + j));
                sides[2 * (m * N + i)] = -atom.element().electronegativity;
                sides[2 * (m * N + i) + 1] = 1;
            }
        }
        LinearAlgebra.cholesky(matrices, N);
        LinearAlgebra.solveCholesky(matrices, sides, N);
        // The chemical potential is whatever makes the charges add up.
        for (@Parallel int m = 0; m < molecules; m++) {
            double free = 0, softness = 0;
            for (int i = m * N; i < (m + 1) * N; i++) {
                free += sides[2 * i];
                softness += sides[2 * i + 1];
            }
            double potential = (netCharge[m] - free) / softness;
            for (int i = m * N; i < (m + 1) * N; i++) charges[i] = sides[2 * i] + potential * sides[2 * i + 1];
        }
    }

    private double bornRadius(int i) {
        Atom atom = atoms.get(i);
        double inverse = 1 / atom.element().radius;
        int first = i / N * N;
        for (int j = first; j < first + N; j++) {
            if (j == i) continue;
            Atom other = atoms.get(j);
            double radius = other.element().radius, r2 = atom.distanceSquared(other);
            inverse -= OVERLAP * radius * radius * radius / (r2 * r2);
        }
        return 1 / Math.max(inverse, 1 / LARGEST_RADIUS);
    }

    private void solvate() {
        for (@Parallel int i = 0; i < bornRadii.length; i++) bornRadii[i] = bornRadius(i);
        for (@Parallel int m = 0; m < molecules; m++) {
            double energy = 0;
            for (int i = m * N; i < (m + 1) * N; i++) {
                energy += charges[i] * charges[i] / bornRadii[i];
                for (int j = m * N; j < i; j++) {
                    double r2 = atoms.get(i).distanceSquared(atoms.get(j)), b2 = bornRadii[i] * bornRadii[j];
                    energy += 2 * charges[i] * charges[j] / Math.sqrt(r2 + b2 * Math.exp(-r2 / (4 * b2)));
                }
            }
            solvation[m] = -0.5 * (1 - 1 / WATER) * energy;
        }
        @Reduce double total = 0;
        for (@Parallel int m = 0; m < molecules; m++) total += solvation[m];
        mean[0] = total / molecules;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, atoms, netCharge)
                .task("equalise", () -> equalise())
                .task("solvate", () -> solvate())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        equalise();
        solvate();
    }

    @Override
    public Object[] results() {
        return new Object[] {solvation, charges, mean};
    }

    @Override
    public double tolerance() {
        return 1e-10;
    }
}
