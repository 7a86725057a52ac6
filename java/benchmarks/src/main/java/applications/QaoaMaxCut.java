package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.math.TornadoMath;

/** Simulates the quantum approximate optimisation of a graph's cut, and gives the chance of measuring each size. */
final class QaoaMaxCut implements Problem {
    record Edge(int from, int to) {
        boolean isCutBy(int sides) {
            return ((sides >> from ^ sides >> to) & 1) != 0;
        }
    }

    record Amplitude(float re, float im) {
        Amplitude times(Amplitude other) {
            return new Amplitude(re * other.re - im * other.im, re * other.im + im * other.re);
        }

        /** This times the cosine, less i times the other times the sine. */
        Amplitude mixed(Amplitude other, float cos, float sin) {
            return new Amplitude(cos * re + sin * other.im, cos * im - sin * other.re);
        }
    }

    private final int qubits;
    private final Edge[] edges;
    private final float[] gamma = {0.2f, 0.4f, 0.5f, 0.6f}, beta = {0.55f, 0.4f, 0.3f, 0.15f}, state;
    private final byte[] cut;
    private final double[] chance;

    QaoaMaxCut(boolean large) {
        qubits = large ? 23 : 14;
        edges = new Edge[2 * qubits];
        for (int e = 0; e < edges.length; e++) {
            edges[e] = new Edge(e / 2, (e / 2 + 1 + Hash.below(1, e, qubits - 1)) % qubits);
        }
        state = new float[2 << qubits];
        cut = new byte[1 << qubits];
        chance = new double[edges.length + 1];
    }

    private Amplitude get(int i) {
        return new Amplitude(state[2 * i], state[2 * i + 1]);
    }

    private void set(int i, Amplitude value) {
        state[2 * i] = value.re;
        state[2 * i + 1] = value.im;
    }

    private void rotateX(int qubit, float angle) {
        float cos = TornadoMath.cos(angle), sin = TornadoMath.sin(angle);
        int mask = (1 << qubit) - 1;
        for (@Parallel int pair = 0; pair < cut.length / 2; pair++) {
            int zero = (pair & ~mask) << 1 | pair & mask, one = zero | 1 << qubit;
            Amplitude a = get(zero), b = get(one);
            set(zero, a.mixed(b, cos, sin));
            set(one, b.mixed(a, cos, sin));
        }
    }

    private void measure(@Reduce double[] bySize) {
        for (int size = 0; size < bySize.length; size++) bySize[size] = 0;
        for (@Parallel int i = 0; i < cut.length; i++) {
            Amplitude a = get(i);
            bySize[cut[i]] += a.re * a.re + a.im * a.im;
        }
    }

    private void simulate() {
        float uniform = (float) (1 / Math.sqrt(cut.length));
        for (@Parallel int i = 0; i < cut.length; i++) {
            int size = 0;
            for (Edge edge : edges) size += edge.isCutBy(i) ? 1 : 0;
            cut[i] = (byte) size;
            set(i, new Amplitude(uniform, 0));
        }
        for (int layer = 0; layer < gamma.length; layer++) {
            for (@Parallel int i = 0; i < cut.length; i++) {
                float phase = -gamma[layer] * cut[i];
                set(i, get(i).times(new Amplitude(TornadoMath.cos(phase), TornadoMath.sin(phase))));
            }
            for (int qubit = 0; qubit < qubits; qubit++) rotateX(qubit, beta[layer]);
        }
        measure(chance);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, edges, gamma, beta)
                .task("simulate", () -> simulate())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        simulate();
    }

    @Override
    public Object[] results() {
        return new Object[] {chance};
    }

    @Override
    public double tolerance() {
        return 1e-4;
    }
}
