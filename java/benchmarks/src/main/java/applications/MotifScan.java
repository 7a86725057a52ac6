package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Scans both strands of promoters for transcription factors' binding sites, with position weight matrices. */
final class MotifScan implements Problem {
    private static final int LENGTH = 1000;
    private final byte[][] promoters;
    private final int[][][] motifs;
    private final int[] threshold, promotersBound;
    private final int[][] sites;

    MotifScan(boolean large) {
        promoters = new byte[large ? 4096 : 8][LENGTH];
        for (int p = 0; p < promoters.length; p++) {
            for (int i = 0; i < LENGTH; i++) promoters[p][i] = (byte) Hash.below(1, p * LENGTH + i, 4);
        }
        motifs = new int[large ? 32 : 4][][];
        for (int m = 0; m < motifs.length; m++) {
            motifs[m] = new int[8 + m % 9][4];
            for (int k = 0; k < motifs[m].length; k++) {
                for (int b = 0; b < 4; b++) motifs[m][k][b] = Hash.below(2, 64 * m + 4 * k + b, 400) - 200;
            }
        }
        threshold = new int[motifs.length];
        promotersBound = new int[motifs.length];
        sites = new int[motifs.length][promoters.length];
    }

    private void calibrate() {
        for (int m = 0; m < motifs.length; m++) {
            int best = 0, worst = 0;
            for (int[] column : motifs[m]) {
                best += Arrays.stream(column).max().orElse(0);
                worst += Arrays.stream(column).min().orElse(0);
            }
            threshold[m] = worst + (best - worst) * 85 / 100;
        }
    }

    private static int score(int[][] motif, byte[] dna, int start) {
        int forward = 0, reverse = 0;
        for (int k = 0; k < motif.length; k++) {
            int base = dna[start + k];
            forward += motif[k][base];
            reverse += motif[motif.length - 1 - k][3 - base];
        }
        return Math.max(forward, reverse);
    }

    private void scan() {
        for (@Parallel int m = 0; m < motifs.length; m++) {
            for (@Parallel int p = 0; p < promoters.length; p++) {
                int found = 0;
                for (int start = 0; start + motifs[m].length <= promoters[p].length; start++) {
                    if (score(motifs[m], promoters[p], start) >= threshold[m]) found++;
                }
                sites[m][p] = found;
            }
        }
    }

    private void summarise() {
        Arrays.setAll(promotersBound, m ->
                (int) Arrays.stream(sites[m]).filter(n -> n > 0).count());
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("calibrate", () -> calibrate())
                .task("scan", () -> scan())
                .task("summarise", () -> summarise());
    }

    @Override
    public void onJvm() {
        calibrate();
        scan();
        summarise();
    }

    @Override
    public Object[] results() {
        return new Object[] {sites, promotersBound};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
