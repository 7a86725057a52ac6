package spellings;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;

/** Ten rounds in which each page takes the mean rank of those that link to it. A few pages have many links. */
final class Ranks {
    private static final int ROUNDS = 10;

    private final int pages;
    private final int[] offsets, sources;
    private final double[] start, rank, next;

    Ranks(boolean large) {
        pages = large ? 1_000_000 : 503;
        double[] luck = Inputs.doubles(1, pages);
        offsets = new int[pages + 1];
        for (int p = 0; p < pages; p++) offsets[p + 1] = offsets[p] + (int) (8 / Math.sqrt(luck[p] + 1e-5));
        sources = Inputs.ints(2, offsets[pages], pages);
        start = Inputs.doubles(3, pages);
        rank = new double[pages];
        next = new double[pages];
    }

    private int[] linksTo(int page) {
        return Arrays.copyOfRange(sources, offsets[page], offsets[page + 1]);
    }

    private Spelling rounds(Task round) {
        Task task = () -> {
            System.arraycopy(start, 0, rank, 0, pages);
            for (int r = 0; r < ROUNDS; r++) {
                round.apply();
                System.arraycopy(next, 0, rank, 0, pages);
            }
        };
        return new Spelling(task, rank);
    }

    Spelling offsets() {
        return rounds(() -> {
            for (@Parallel int p = 0; p < pages; p++) {
                double sum = 0;
                for (int link = offsets[p]; link < offsets[p + 1]; link++) sum += rank[sources[link]];
                next[p] = 0.15 * start[p] + 0.85 * sum / (offsets[p + 1] - offsets[p]);
            }
        });
    }

    Spelling lists() {
        int[][] links = IntStream.range(0, pages).mapToObj(this::linksTo).toArray(int[][]::new);
        return rounds(() -> {
            for (@Parallel int p = 0; p < pages; p++) {
                double sum = 0;
                for (int source : links[p]) sum += rank[source];
                next[p] = 0.15 * start[p] + 0.85 * sum / links[p].length;
            }
        });
    }

    private record Page(double interest, int[] links) {}

    Spelling stream() {
        Page[] web = IntStream.range(0, pages)
                .mapToObj(p -> new Page(start[p], linksTo(p)))
                .toArray(Page[]::new);
        return rounds(() -> Arrays.parallelSetAll(
                next,
                p -> 0.15 * web[p].interest
                        + 0.85
                                * Arrays.stream(web[p].links)
                                        .mapToDouble(source -> rank[source])
                                        .average()
                                        .orElse(0)));
    }
}
