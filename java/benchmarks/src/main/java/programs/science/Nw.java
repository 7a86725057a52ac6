package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Needleman-Wunsch's whole table for two sequences, one anti-diagonal after another. */
final class Nw implements Program {
    static final int GAP = 2;
    final int n;
    final byte[] a, b;
    final int[] score;

    Nw(boolean large) {
        n = large ? 4096 : 128;
        a = Data.bases(1, n);
        b = Data.bases(2, n);
        score = new int[(n + 1) * (n + 1)];
    }

    static int cell(byte[] a, byte[] b, int[] score, int i, int j) {
        int w = b.length + 1;
        int match = score[(i - 1) * w + j - 1] + (a[i - 1] == b[j - 1] ? 3 : -1);
        return Math.max(match, Math.max(score[(i - 1) * w + j], score[i * w + j - 1]) - GAP);
    }

    static void align(byte[] a, byte[] b, int[] score) {
        int n = a.length, m = b.length, w = m + 1;
        for (@Parallel int i = 0; i <= n; i++) score[i * w] = -GAP * i;
        for (@Parallel int j = 0; j <= m; j++) score[j] = -GAP * j;
        for (int d = 2; d <= n + m; d++) {
            for (@Parallel int i = Math.max(1, d - m); i <= Math.min(n, d - 1); i++) {
                score[i * w + d - i] = cell(a, b, score, i, d - i);
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("align", () -> align(a, b, score));
    }

    @Override
    public void onJvm() {
        align(a, b, score);
    }

    @Override
    public Object[] results() {
        return new Object[] {score};
    }

    @Override
    public double error() {
        int wrong = 0;
        for (int i = 0; i <= n; i++) {
            for (int j = 0; j <= n; j++) {
                if (score[i * (n + 1) + j] != (i == 0 || j == 0 ? -GAP * (i + j) : cell(a, b, score, i, j))) wrong++;
            }
        }
        return wrong;
    }
}
