package applications;

import dev.updraft.algorithms.Scan;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Funk and Owen-Smith's index: do the papers that cite a paper still cite what it cited? Also its mean by issue. */
final class DisruptionIndex implements Problem {
    private static final int ISSUE = 512;

    /** Each paper's references, newest first. */
    private final int[][] references;

    private final int[] cited, start, cursor, citers;
    private final double[] disruption, trend;

    DisruptionIndex(boolean large) {
        int papers = ISSUE * (large ? 300 : 6), total = 0;
        references = new int[papers][];
        for (int p = 0; p < papers; p++) {
            references[p] = new int[Math.min(p / ISSUE, 4 + Hash.below(1, p, 9))];
            for (int k = 0; k < references[p].length; k++) {
                int rank = Hash.below(2, p * 16 + k, ISSUE) * Hash.below(3, p * 16 + k, ISSUE) / ISSUE;
                references[p][k] = (p / ISSUE - 1 - k) * ISSUE + rank;
            }
            total += references[p].length;
        }
        cited = new int[papers + 1];
        start = new int[papers + 1];
        cursor = new int[papers];
        citers = new int[total];
        disruption = new double[papers];
        trend = new double[papers / ISSUE];
    }

    private void invert() {
        Arrays.fill(cited, 0);
        for (int[] list : references) {
            for (int target : list) cited[target]++;
        }
        Scan.exclusive(cited, start, 0, Integer::sum);
        System.arraycopy(start, 0, cursor, 0, cursor.length);
        for (int p = 0; p < references.length; p++) {
            for (int target : references[p]) citers[cursor[target]++] = p;
        }
    }

    /** The newest paper in both lists, or -1. */
    private static int firstShared(int[] a, int[] b) {
        int i = 0, j = 0;
        while (i < a.length && j < b.length) {
            if (a[i] == b[j]) return a[i];
            if (a[i] > b[j]) i++;
            else j++;
        }
        return -1;
    }

    private double indexOf(int paper) {
        int[] own = references[paper];
        int both = 0, overlapping = 0;
        for (int c = start[paper]; c < start[paper + 1]; c++) {
            if (firstShared(own, references[citers[c]]) >= 0) both++;
        }
        // A later paper that shares several references counts once, at the first.
        for (int source : own) {
            for (int c = start[source]; c < start[source + 1]; c++) {
                int other = citers[c];
                if (other > paper && firstShared(own, references[other]) == source) overlapping++;
            }
        }
        int alone = cited[paper] - both, all = alone + overlapping;
        return all == 0 ? 0 : (alone - both) / (double) all;
    }

    private void measure() {
        invert();
        for (@Parallel int p = 0; p < references.length; p++) disruption[p] = indexOf(p);
        for (@Parallel int issue = 0; issue < trend.length; issue++) {
            @Reduce double sum = 0;
            for (int p = issue * ISSUE; p < (issue + 1) * ISSUE; p++) sum += disruption[p];
            trend[issue] = sum / ISSUE;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) references)
                .task("measure", () -> measure())
                .transferToHost(DataTransferMode.UNDER_DEMAND, disruption, trend);
    }

    @Override
    public void onJvm() {
        measure();
    }

    @Override
    public Object[] results() {
        return new Object[] {disruption, trend};
    }

    @Override
    public double tolerance() {
        return 1e-12;
    }
}
