package applications;

import dev.updraft.algorithms.Sort;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Matches tandem mass spectra to a peptide database by SEQUEST's cross-correlation. Masses are in millidaltons. */
final class PeptideSearch implements Problem {
    private static final int BINS = 2304, PEAKS = 128, REACH = 75, WINDOW = 1500, WATER = 18011, PROTON = 1007;
    private static final int[] RESIDUE = {
        57021, 71037, 87032, 97053, 99068, 101048, 103009, 113084, 113084, 114043,
        115027, 128059, 128095, 129043, 131040, 137059, 147068, 156101, 163063, 186079
    };

    private final byte[] residues;
    private final int[] offsets, mass, peptide, precursor, bestScore, bestPeptide;
    private final int[][] peakMass, peakHeight, binned, corrected;

    PeptideSearch(boolean large) {
        int peptides = large ? 500_000 : 20_000, spectra = large ? 16_384 : 32;
        offsets = new int[peptides + 1];
        for (int p = 0; p < peptides; p++) offsets[p + 1] = offsets[p] + 7 + Hash.below(1, p, 14);
        residues = new byte[offsets[peptides]];
        for (int i = 0; i < residues.length; i++) residues[i] = (byte) Hash.below(2, i, RESIDUE.length);
        precursor = IntStream.range(0, spectra)
                .map(s -> 900_000 + Hash.below(3, s, 1_300_000))
                .toArray();
        peakMass = new int[spectra][PEAKS];
        peakHeight = new int[spectra][PEAKS];
        for (int s = 0; s < spectra; s++) {
            for (int k = 0; k < PEAKS; k++) {
                peakMass[s][k] = 100_000 + Hash.below(4, s * PEAKS + k, 2_000_000);
                peakHeight[s][k] = 1 + Hash.below(5, s * PEAKS + k, 10_000);
            }
        }
        binned = new int[spectra][BINS];
        corrected = new int[spectra][BINS];
        mass = new int[peptides];
        peptide = new int[peptides];
        bestScore = new int[spectra];
        bestPeptide = new int[spectra];
    }

    /** Bins the peaks, and takes the local mean from each bin. */
    private void prepare(int s) {
        int[] bins = binned[s];
        for (int b = 0; b < BINS; b++) bins[b] = 0;
        for (int k = 0; k < PEAKS; k++) {
            int b = peakMass[s][k] / 1000;
            bins[b] = Math.max(bins[b], (int) Math.sqrt(peakHeight[s][k]));
        }
        int around = 0;
        for (int b = 0; b < REACH; b++) around += bins[b];
        for (int b = 0; b < BINS; b++) {
            if (b + REACH < BINS) around += bins[b + REACH];
            corrected[s][b] = (2 * REACH + 1) * bins[b] - around;
            if (b >= REACH) around -= bins[b - REACH];
        }
    }

    private int firstAtLeast(int wanted) {
        int low = 0, high = mass.length;
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (mass[middle] < wanted) low = middle + 1;
            else high = middle;
        }
        return low;
    }

    /** Adds up the spectrum at the peptide's b and y ions. */
    private int correlation(int[] spectrum, int p, int whole) {
        int prefix = 0, score = 0;
        for (int i = offsets[p]; i < offsets[p + 1] - 1; i++) {
            prefix += RESIDUE[residues[i]];
            score += spectrum[(prefix + PROTON) / 1000] + spectrum[(whole - prefix + PROTON) / 1000];
        }
        return score;
    }

    private void search() {
        IntStream.range(0, mass.length).parallel().forEach(p -> {
            mass[p] = WATER
                    + IntStream.range(offsets[p], offsets[p + 1])
                            .map(i -> RESIDUE[residues[i]])
                            .sum();
            peptide[p] = p;
        });
        Sort.byKey(mass, peptide);
        IntStream.range(0, precursor.length).parallel().forEach(this::prepare);
        for (@Parallel int s = 0; s < precursor.length; s++) {
            int best = 0, winner = -1, end = firstAtLeast(precursor[s] + WINDOW);
            for (int c = firstAtLeast(precursor[s] - WINDOW); c < end; c++) {
                int score = correlation(corrected[s], peptide[c], mass[c]);
                if (score > best) {
                    best = score;
                    winner = peptide[c];
                }
            }
            bestScore[s] = best;
            bestPeptide[s] = winner;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(
                        DataTransferMode.FIRST_EXECUTION, residues, offsets, precursor, peakMass, peakHeight)
                .task("search", () -> search())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        search();
    }

    @Override
    public Object[] results() {
        return new Object[] {bestScore, bestPeptide};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
