package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Suggests accounts to follow from those that one's own follows follow, and counts how often each account is suggested. */
final class WhoToFollow implements Problem {
    private static final int MOST = 20, PICKS = 3;

    private final int users;
    private final int[][] follows;
    private final int[] followers, suggested, strength, exposure;

    WhoToFollow(boolean large) {
        users = large ? 200_000 : 1000;
        follows = new int[users][];
        for (int u = 0; u < users; u++) {
            follows[u] = new int[4 + Hash.below(1, u, MOST - 3)];
            for (int k = 0; k < follows[u].length; k++) {
                int edge = u * MOST + k;
                boolean famous = k % 4 == 3;
                follows[u][k] = famous
                        ? Hash.below(2, edge, 1 + Hash.below(3, edge, users))
                        : (u + 1 + 5 * k + Hash.below(4, edge, 5)) % users;
            }
        }
        followers = new int[users];
        suggested = new int[users * PICKS];
        strength = new int[users * PICKS];
        exposure = new int[users];
    }

    /** A path through a popular account says less. */
    private int weight(int via) {
        return 4096 / (2 + followers[via]) + 1;
    }

    private boolean isNew(int user, int candidate) {
        for (int known : follows[user]) if (known == candidate) return false;
        return candidate != user;
    }

    private void offer(int user, int candidate, int score) {
        int first = user * PICKS, place = first + PICKS - 1;
        if (score <= strength[place] || !isNew(user, candidate)) return;
        for (; place > first && strength[place - 1] < score; place--) {
            strength[place] = strength[place - 1];
            suggested[place] = suggested[place - 1];
        }
        strength[place] = score;
        suggested[place] = candidate;
    }

    private void suggest(int user) {
        long[] paths = new long[MOST * MOST];
        int count = 0;
        for (int via : follows[user]) {
            for (int candidate : follows[via]) paths[count++] = (long) candidate << 32 | weight(via);
        }
        Arrays.sort(paths, 0, count);
        int i = 0;
        while (i < count) {
            int candidate = (int) (paths[i] >> 32), score = 0;
            while (i < count && paths[i] >> 32 == candidate) score += (int) paths[i++];
            offer(user, candidate, score);
        }
    }

    private void recommend() {
        Arrays.fill(followers, 0);
        for (@Parallel int u = 0; u < users; u++) {
            for (int v : follows[u]) followers[v]++;
        }
        Arrays.fill(strength, 0);
        Arrays.fill(suggested, -1);
        for (@Parallel int u = 0; u < users; u++) suggest(u);
        Arrays.fill(exposure, 0);
        for (int account : suggested) if (account >= 0) exposure[account]++;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) follows)
                .task("recommend", () -> recommend())
                .transferToHost(DataTransferMode.UNDER_DEMAND, suggested, strength, exposure);
    }

    @Override
    public void onJvm() {
        recommend();
    }

    @Override
    public Object[] results() {
        return new Object[] {suggested, strength, exposure};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
