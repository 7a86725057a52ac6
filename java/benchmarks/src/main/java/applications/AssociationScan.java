package applications;

import dev.updraft.algorithms.LinearAlgebra;
import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** A genome-wide association scan of packed genotypes, adjusted for covariates, with genomic control and the top hits. */
final class AssociationScan implements Problem {
    private static final int COVARIATES = 4, MISSING = 3, HITS = 50;
    private final int people, variants;
    private final long[] genotypes;
    private final float[] covariates, trait, basis, residual, chiSquare, strongest = new float[HITS];
    private final int[] hits = new int[HITS];

    AssociationScan(boolean large) {
        people = large ? 8192 : 512;
        variants = large ? 40960 : 256;
        genotypes = new long[variants * (people / 32)];
        Arrays.setAll(genotypes, i -> Hash.bits(1, i) & Hash.bits(2, i));
        covariates = new float[people * COVARIATES];
        for (int i = 0; i < covariates.length; i++) covariates[i] = i % COVARIATES == 0 ? 1 : Hash.unit(3, i);
        trait = new float[people];
        for (int p = 0; p < people; p++) trait[p] = Hash.unit(4, p) + 0.5f * covariates[p * COVARIATES + 1];
        basis = new float[covariates.length];
        residual = new float[people];
        chiSquare = new float[variants];
    }

    private int call(int variant, int person) {
        return (int) (genotypes[variant * (people / 32) + person / 32] >>> 2 * (person % 32)) & 3;
    }

    /** Takes the covariates out of the trait, and returns the variance that is left. */
    private float adjust() {
        LinearAlgebra.qr(covariates, basis, new float[COVARIATES * COVARIATES], people, COVARIATES);
        System.arraycopy(trait, 0, residual, 0, people);
        for (int c = 0; c < COVARIATES; c++) {
            @Reduce float along = 0;
            for (@Parallel int p = 0; p < people; p++) along += basis[p * COVARIATES + c] * trait[p];
            for (@Parallel int p = 0; p < people; p++) residual[p] -= along * basis[p * COVARIATES + c];
        }
        @Reduce float squares = 0;
        for (@Parallel int p = 0; p < people; p++) squares += residual[p] * residual[p];
        return squares / (people - COVARIATES);
    }

    private float scoreTest(int variant, float variance) {
        int ones = 0, twos = 0, absent = 0;
        for (int w = 0; w < people / 32; w++) {
            long word = genotypes[variant * (people / 32) + w];
            long low = word & 0x5555555555555555L, high = word >>> 1 & 0x5555555555555555L;
            ones += Long.bitCount(low & ~high);
            twos += Long.bitCount(high & ~low);
            absent += Long.bitCount(low & high);
        }
        if (absent > people / 10) return 0;
        float mean = (ones + 2f * twos) / (people - absent);
        float spread = ones + 4f * twos - mean * (ones + 2f * twos), score = 0;
        float[] along = new float[COVARIATES];
        for (int p = 0; p < people; p++) {
            int call = call(variant, p);
            float dosage = call == MISSING ? 0 : call - mean;
            score += dosage * residual[p];
            for (int c = 0; c < COVARIATES; c++) along[c] += dosage * basis[p * COVARIATES + c];
        }
        for (float part : along) spread -= part * part;
        return score * score / (spread * variance);
    }

    private void scan() {
        float variance = adjust();
        for (@Parallel int v = 0; v < variants; v++) chiSquare[v] = scoreTest(v, variance);
        float inflation = Sort.select(chiSquare, variants / 2) / 0.4549f;
        for (@Parallel int v = 0; v < variants; v++) chiSquare[v] /= inflation;
        Sort.top(chiSquare, variants, HITS, strongest, hits);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, genotypes, covariates, trait)
                .task("scan", () -> scan())
                .transferToHost(DataTransferMode.UNDER_DEMAND, chiSquare, strongest);
    }

    @Override
    public void onJvm() {
        scan();
    }

    @Override
    public Object[] results() {
        return new Object[] {chiSquare, strongest};
    }

    @Override
    public double tolerance() {
        return 1e-3;
    }
}
