package applications;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Connects sites with the cheapest set of cables, by Boruvka's algorithm, and shares each cable's cost between its ends. */
final class CableNetwork implements Problem {
    private static final int LINKS_PER_SITE = 3;
    private static final long NONE = Long.MAX_VALUE;

    private final int sites;
    private final int[] from, to, cost;
    private final int[] component, parent, bill;
    private final long[] cheapest;
    private final boolean[] built;
    private final long[] summary = new long[3];

    CableNetwork(boolean large) {
        sites = large ? 2_000_000 : 5000;
        int links = LINKS_PER_SITE * sites;
        from = IntStream.range(0, links).map(link -> link / LINKS_PER_SITE).toArray();
        to = new int[links];
        cost = new int[links];
        for (int link = 0; link < links; link++) {
            int reach = 1 + Hash.below(1, link, Hash.below(2, link, 20) == 0 ? sites - 1 : 2000);
            to[link] = (from[link] + reach) % sites;
            cost[link] = 1 + Math.min(reach, 5000) + Hash.below(3, link, 4000);
        }
        component = new int[sites];
        parent = new int[sites];
        bill = new int[sites];
        cheapest = new long[sites];
        built = new boolean[links];
    }

    /** Finds the cheapest link out of each component. The link's number breaks ties. */
    private void findCheapestLinks() {
        Arrays.fill(cheapest, NONE);
        for (@Parallel int link = 0; link < cost.length; link++) {
            int a = component[from[link]], b = component[to[link]];
            if (a != b) {
                long offer = (long) cost[link] << 32 | link;
                cheapest[a] = Math.min(cheapest[a], offer);
                cheapest[b] = Math.min(cheapest[b], offer);
            }
        }
    }

    /** Hangs each component under the one that its link leads to, and returns the number of new cables. */
    private int hook() {
        int added = 0;
        for (@Parallel int c = 0; c < sites; c++) {
            parent[c] = c;
            if (cheapest[c] == NONE) {
                continue;
            }
            int link = (int) cheapest[c];
            int other = component[from[link]] == c ? component[to[link]] : component[from[link]];
            // Of two that chose each other, the lower stays a root.
            if (cheapest[other] != cheapest[c] || other < c) {
                parent[c] = other;
                built[link] = true;
                added++;
            }
        }
        return added;
    }

    private int rootOf(int c) {
        while (parent[c] != c) {
            c = parent[c];
        }
        return c;
    }

    private void design() {
        Arrays.setAll(component, site -> site);
        Arrays.fill(built, false);
        int added;
        do {
            findCheapestLinks();
            added = hook();
            Arrays.parallelSetAll(component, site -> rootOf(component[site]));
        } while (added > 0);
    }

    private void account() {
        Arrays.fill(bill, 0);
        for (int link = 0; link < cost.length; link++) {
            if (built[link]) {
                bill[from[link]] += cost[link] / 2;
                bill[to[link]] += cost[link] - cost[link] / 2;
            }
        }
        summary[0] = Arrays.stream(bill).asLongStream().sum();
        summary[1] = IntStream.range(0, cost.length)
                .filter(link -> built[link])
                .map(link -> cost[link])
                .max()
                .orElse(0);
        summary[2] = IntStream.range(0, sites)
                .filter(site -> component[site] == site)
                .count();
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, from, to, cost)
                .task("design", this::design)
                .task("account", this::account)
                .transferToHost(DataTransferMode.UNDER_DEMAND, bill, summary);
    }

    @Override
    public void onJvm() {
        design();
        account();
    }

    @Override
    public Object[] results() {
        return new Object[] {bill, summary};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
