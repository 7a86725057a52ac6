package dev.updraft.device;

import static dev.updraft.device.Oracle.assertSameAsJvm;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

/** Trees, lists, graphs and maps of any size on the Java heap. */
final class LinkedStructuresTest {
    record Node(int key, @Nullable Node left, @Nullable Node right) {
        static @Nullable Node over(int from, int to) {
            int middle = (from + to) / 2;
            return from >= to ? null : new Node(3 * middle, over(from, middle), over(middle + 1, to));
        }

        static int depthOf(@Nullable Node tree, int key) {
            int depth = 0;
            for (Node node = tree; node != null; node = key < node.key ? node.left : node.right) {
                if (node.key == key) {
                    return depth;
                }
                depth++;
            }
            return -depth;
        }
    }

    sealed interface Tree {
        int predict(int x);
    }

    record Leaf(int value) implements Tree {
        @Override
        public int predict(int x) {
            return value;
        }
    }

    record Split(int threshold, Tree low, Tree high) implements Tree {
        @Override
        public int predict(int x) {
            return (x < threshold ? low : high).predict(x);
        }
    }

    static final class Town {
        final List<Town> roads = new ArrayList<>();
        int size;
    }

    private static Tree grow(Random random, int depth) {
        return depth == 0 || random.nextInt(9) == 0
                ? new Leaf(random.nextInt(100))
                : new Split(random.nextInt(200), grow(random, depth - 1), grow(random, depth - 1));
    }

    @Test
    void aSearchTreeIsWalked() {
        for (int size : new int[] {0, 5, 3000, 700}) {
            Node tree = Node.over(0, size);
            assertSameAsJvm(x -> Node.depthOf(tree, 5 * x));
        }
    }

    @Test
    void aForestOfSeveralClassesIsWalkedByRecursion() {
        var random = new Random(1);
        Tree[] forest = Stream.generate(() -> grow(random, 8)).limit(30).toArray(Tree[]::new);
        assertSameAsJvm(
                x -> Arrays.stream(forest).mapToInt(tree -> tree.predict(x)).sum());
    }

    @Test
    void aGraphHasCyclesAndMayChangeBetweenCalls() {
        var random = new Random(2);
        Town[] towns = Stream.generate(Town::new).limit(400).toArray(Town[]::new);
        IntUnaryOperator tour = x -> {
            Town town = towns[x];
            int total = 0;
            for (int step = 0; step < 20; step++) {
                town = town.roads.get((x + step) % town.roads.size());
                total += town == towns[0] ? 1000 : town.size;
            }
            return total;
        };
        for (int round = 0; round < 2; round++) {
            for (Town town : towns) {
                town.size = random.nextInt(100);
                town.roads.add(towns[random.nextInt(towns.length)]);
            }
            assertSameAsJvm(tour);
        }
    }

    @Test
    void mapsAreLookedUp() {
        for (Map<Integer, Integer> map : List.<Map<Integer, Integer>>of(new HashMap<>(), new TreeMap<>())) {
            new Random(3).ints(500, 0, 5000).forEach(key -> map.put(key, key * key));
            assertSameAsJvm(x -> map.getOrDefault(7 * x, -1));
        }
    }
}
