package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** A variant caller's core: each read's likelihood under each haplotype, then diploid genotype likelihoods. */
final class PairHmm implements Problem {
    private static final int READ = 96, HAPLOTYPE = 160, HAPLOTYPES = 16;
    private static final double OPEN = 1e-4, EXTEND = 0.1;
    private final byte[][] reads, qualities, haplotypes = new byte[HAPLOTYPES][HAPLOTYPE];
    private final double[] errorRate = new double[64];
    private final double[][] likelihood, genotypes = new double[HAPLOTYPES][HAPLOTYPES];

    PairHmm(boolean large) {
        int n = large ? 4096 : 4;
        for (int h = 0; h < HAPLOTYPES; h++) {
            for (int j = 0; j < HAPLOTYPE; j++) {
                haplotypes[h][j] =
                        (byte) ((Hash.below(1, j, 4) + (Hash.below(2, h * HAPLOTYPE + j, 50) == 0 ? 1 : 0)) % 4);
            }
        }
        reads = new byte[n][READ];
        qualities = new byte[n][READ];
        for (int r = 0; r < n; r++) {
            int from = Hash.below(3, r, HAPLOTYPE - READ);
            for (int i = 0; i < READ; i++) {
                reads[r][i] = (byte) (haplotypes[r % 2][from + i] ^ (Hash.below(4, r * READ + i, 100) == 0 ? 2 : 0));
                qualities[r][i] = (byte) (15 + Hash.below(5, r * READ + i, 26));
            }
        }
        for (int q = 0; q < errorRate.length; q++) errorRate[q] = Math.pow(10, -q / 10.0);
        likelihood = new double[n][HAPLOTYPES];
    }

    private double forward(byte[] read, byte[] quality, byte[] haplotype) {
        int n = haplotype.length;
        double[] match = new double[n + 1], insert = new double[n + 1], delete = new double[n + 1];
        Arrays.fill(delete, 1.0 / n);
        for (int i = 0; i < read.length; i++) {
            double error = errorRate[quality[i]], same = 1 - error, other = error / 3;
            double m = match[0], gap = insert[0] + delete[0];
            delete[0] = 0;
            for (int j = 1; j <= n; j++) {
                double next = (read[i] == haplotype[j - 1] ? same : other) * (m * (1 - 2 * OPEN) + gap * (1 - EXTEND));
                m = match[j];
                gap = insert[j] + delete[j];
                match[j] = next;
                insert[j] = m * OPEN + insert[j] * EXTEND;
                delete[j] = match[j - 1] * OPEN + delete[j - 1] * EXTEND;
            }
        }
        double sum = 0;
        for (int j = 1; j <= n; j++) sum += match[j] + insert[j];
        return sum;
    }

    void align() {
        for (@Parallel int r = 0; r < reads.length; r++) {
            for (@Parallel int h = 0; h < haplotypes.length; h++)
                likelihood[r][h] = forward(reads[r], qualities[r], haplotypes[h]);
        }
    }

    void genotype() {
        for (@Parallel int a = 0; a < HAPLOTYPES; a++) {
            for (@Parallel int b = 0; b < HAPLOTYPES; b++) {
                double sum = 0;
                for (double[] read : likelihood) sum += Math.log10(0.5 * (read[a] + read[b]));
                genotypes[a][b] = sum;
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("align", () -> align()).task("genotype", () -> genotype());
    }

    @Override
    public void onJvm() {
        align();
        genotype();
    }

    @Override
    public Object[] results() {
        return new Object[] {genotypes, likelihood};
    }

    @Override
    public double tolerance() {
        return 1e-12;
    }
}
