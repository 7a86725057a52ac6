package dev.updraft.fuzz;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Subgroup operations for threads that run one after another.
 *
 * <p>A group runs in rounds. In each, a lane sees what the others offered at the same place in the round before. Every
 * round gets at least one more place right, so the results are right once a round changes nothing.
 */
public final class Meetings {
    private static final int LANES = 32;

    private record Place(int subgroup, List<Integer> callAndTrips) {}

    private Map<Place, Map<Integer, Integer>> earlier = Map.of();
    private Map<Place, Map<Integer, Integer>> current = new HashMap<>();

    /** The operations of {@code thread} at a call, in the given trips of the loops around it. */
    public Lane at(int thread, int... callAndTrips) {
        var place =
                new Place(thread / LANES, Arrays.stream(callAndTrips).boxed().toList());
        return new Lane(
                thread % LANES,
                current.computeIfAbsent(place, _ -> new HashMap<>()),
                earlier.getOrDefault(place, Map.of()));
    }

    /** Ends a round, and tells whether another is needed. */
    public boolean areUnsettled() {
        boolean changed = !current.equals(earlier);
        earlier = current;
        current = new HashMap<>();
        return changed;
    }

    /** Has the methods of {@code KernelContext} that generated kernels call. */
    public record Lane(int number, Map<Integer, Integer> offers, Map<Integer, Integer> seen) {
        public int subgroupBallot(boolean vote) {
            return subgroupSum(vote ? 1 << number : 0);
        }

        public boolean subgroupAny(boolean vote) {
            return subgroupBallot(vote) != 0;
        }

        public boolean subgroupAll(boolean vote) {
            return !subgroupAny(!vote);
        }

        public int subgroupSum(int value) {
            offers.put(number, value);
            return seen.values().stream().reduce(0, Integer::sum);
        }

        public int subgroupShuffle(int value, int lane) {
            offers.put(number, value);
            return seen.getOrDefault(lane, value);
        }
    }
}
