package applications;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Screens customers' names against a watch list, by Jaro-Winkler similarity. */
final class NameMatching implements Problem {
    private static final String LETTERS = "aeioulnrstmdkbgh";
    private final String[] customers, watchList;
    private final float[] similarity;
    private final int[] match, alerts = new int[1];

    NameMatching(boolean large) {
        customers = names(1, large ? 16_384 : 64);
        watchList = names(3, large ? 1024 : 48);
        similarity = new float[customers.length];
        match = new int[customers.length];
    }

    private static String[] names(int seed, int count) {
        String[] names = new String[count];
        for (int n = 0; n < count; n++) {
            char[] name = new char[6 + Hash.below(seed, n, 11)];
            for (int k = 0; k < name.length; k++) name[k] = LETTERS.charAt(Hash.below(seed + 1, 16 * n + k, 16));
            names[n] = new String(name);
        }
        return names;
    }

    private static float jaro(String a, String b) {
        int reach = Math.max(a.length(), b.length()) / 2 - 1, common = 0;
        boolean[] inA = new boolean[a.length()], inB = new boolean[b.length()];
        for (int i = 0; i < a.length(); i++) {
            for (int j = Math.max(0, i - reach); j < Math.min(b.length(), i + reach + 1); j++) {
                if (!inB[j] && a.charAt(i) == b.charAt(j)) {
                    inA[i] = true;
                    inB[j] = true;
                    common++;
                    break;
                }
            }
        }
        if (common == 0) return 0;
        int swapped = 0, j = 0;
        for (int i = 0; i < a.length(); i++) {
            if (!inA[i]) continue;
            while (!inB[j]) j++;
            if (a.charAt(i) != b.charAt(j)) swapped++;
            j++;
        }
        float m = common;
        return (m / a.length() + m / b.length() + (m - 0.5f * swapped) / m) / 3;
    }

    private static float jaroWinkler(String a, String b) {
        int prefix = 0;
        while (prefix < 4 && a.charAt(prefix) == b.charAt(prefix)) prefix++;
        float jaro = jaro(a, b);
        return jaro + 0.1f * prefix * (1 - jaro);
    }

    private void screen() {
        for (@Parallel int c = 0; c < customers.length; c++) {
            float best = -1;
            int closest = 0;
            for (int w = 0; w < watchList.length; w++) {
                float score = jaroWinkler(customers[c], watchList[w]);
                if (score > best) {
                    best = score;
                    closest = w;
                }
            }
            similarity[c] = best;
            match[c] = closest;
        }
    }

    private void countAlerts() {
        alerts[0] = (int) IntStream.range(0, customers.length)
                .filter(c -> similarity[c] > 0.85f)
                .count();
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("screen", () -> screen()).task("countAlerts", () -> countAlerts());
    }

    @Override
    public void onJvm() {
        screen();
        countAlerts();
    }

    @Override
    public Object[] results() {
        return new Object[] {similarity, match, alerts};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
