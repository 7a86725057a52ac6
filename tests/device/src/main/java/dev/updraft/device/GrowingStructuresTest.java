package dev.updraft.device;

import static dev.updraft.device.Oracle.assertBailsOut;
import static dev.updraft.device.Oracle.assertSameAsJvm;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.updraft.Updraft;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

/** Objects whose number depends on the data lie in arenas. */
final class GrowingStructuresTest {
    private final int[] numbers = new Random(1).ints(700, 0, 100).toArray();

    private static final class Tree {
        final int key;
        int count = 1;

        @Nullable
        Tree left;

        @Nullable
        Tree right;

        Tree(int key) {
            this.key = key;
        }

        static Tree insert(@Nullable Tree tree, int key) {
            if (tree == null) {
                return new Tree(key);
            } else if (key < tree.key) {
                tree.left = insert(tree.left, key);
            } else if (key > tree.key) {
                tree.right = insert(tree.right, key);
            } else {
                tree.count++;
            }
            return tree;
        }
    }

    private static final class Ring {
        final String name;
        Ring next = this;

        Ring(String name) {
            this.name = name;
        }
    }

    @Test
    void eachThreadHasAMapWithTheJdksOrder() {
        assertSameAsJvm(x -> {
            Map<Integer, Integer> counts = new HashMap<>();
            for (int k = 0; k < x; k++) {
                counts.merge(numbers[k] * 7, 1, Integer::sum);
            }
            int hash = 0;
            for (var entry : counts.entrySet()) {
                hash = 31 * hash + entry.getKey() * entry.getValue();
            }
            return hash;
        });
    }

    @Test
    void aQueueOfArraysIsEmptiedBetweenSearches() {
        assertSameAsJvm(x -> {
            int total = 0;
            for (int search = 0; search < x; search++) {
                var queue = new ArrayDeque<int[]>();
                queue.add(new int[] {search, 0});
                while (!queue.isEmpty()) {
                    int[] step = queue.poll();
                    total = 3 * total + step[0];
                    for (int k = 0; step[1] < 2 && k < numbers[step[0]] % 4; k++) {
                        queue.add(new int[] {numbers[step[0] + k], step[1] + 1});
                    }
                }
            }
            return total;
        });
    }

    @Test
    void aRecursionBuildsATree() {
        assertSameAsJvm(x -> {
            Tree root = new Tree(50);
            for (int k = 0; k < x; k++) {
                root = Tree.insert(root, numbers[k]);
            }
            int path = 0;
            for (Tree at = root; at != null; at = x % 100 < at.key ? at.left : at.right) {
                path = 31 * path + at.key * at.count;
            }
            return path;
        });
    }

    @Test
    void aMapOfListsGoesOnGrowingOnTheHost() {
        Supplier<Map<Integer, List<Integer>>> task = () -> {
            Map<Integer, List<Integer>> places = new HashMap<>();
            for (int i = 0; i < numbers.length; i++) {
                places.computeIfAbsent(numbers[i] % 20, _ -> new ArrayList<>()).add(i);
            }
            return places;
        };
        Map<Integer, List<Integer>> expected = task.get();
        Map<Integer, List<Integer>> actual = Updraft.call(task);
        for (var map : List.of(expected, actual)) {
            map.values().forEach(list -> list.add(-1));
            map.put(-1, List.of());
        }
        assertEquals(expected.toString(), actual.toString());
    }

    @Test
    void aCycleComesBackWithItsIdentities() {
        String given = "given" + numbers[0];
        Ring first = Updraft.call(() -> {
            Ring start = new Ring(given);
            for (int k = 0; numbers[k] != numbers[300]; k++) {
                Ring added = new Ring("added");
                added.next = start.next;
                start.next = added;
            }
            return start;
        });
        assertSame(given, first.name);
        Ring at = first.next;
        for (int k = 0; numbers[k] != numbers[300]; k++, at = at.next) {
            assertSame("added", at.name);
        }
        assertSame(first, at);
    }

    @Test
    void rowsOfDifferentLengths() {
        Supplier<int[][]> task = () -> {
            int[][] rows = new int[numbers.length][];
            for (int i = 0; i < rows.length; i++) {
                rows[i] = Arrays.copyOf(numbers, numbers[i] % 9);
            }
            return rows;
        };
        assertArrayEquals(task.get(), Updraft.call(task));
    }

    @Test
    void eachThreadSortsAListAndGrowsABitSet() {
        assertSameAsJvm(x -> {
            List<Integer> list = new ArrayList<>();
            var bits = new BitSet();
            for (int k = 0; k < x % 50; k++) {
                list.add(numbers[x + k]);
                bits.set(3 * numbers[x + k]);
            }
            list.sort(Comparator.comparingInt(number -> number / 10));
            return list.hashCode() + bits.cardinality() * bits.length();
        });
    }

    @Test
    void eachThreadWalksAGivenMapAndCopiesAGivenList() {
        Map<Integer, List<Integer>> lists = new HashMap<>();
        for (int k = 0; k < 9; k++) {
            lists.put(k, new ArrayList<>(Arrays.stream(numbers, 0, k).boxed().toList()));
        }
        IntUnaryOperator function = x -> {
            int hash = 0;
            for (List<Integer> given : lists.values()) {
                List<Integer> copy = new ArrayList<>(given);
                copy.add(x);
                hash = 31 * hash + copy.hashCode();
            }
            return hash;
        };
        // The device comes first, since the map keeps the view that the JVM asks for.
        int[] actual = Oracle.onDevice(function, numbers);
        assertArrayEquals(Arrays.stream(numbers).map(function).toArray(), actual);
    }

    @Test
    void aSieveSetsBits() {
        Supplier<Integer> task = () -> {
            var composite = new BitSet(numbers.length + 1);
            for (int p = 2; p * p <= numbers.length; p++) {
                for (int multiple = p * p; multiple <= numbers.length; multiple += p) {
                    composite.set(multiple);
                }
            }
            return composite.cardinality();
        };
        assertEquals(task.get(), Updraft.call(task));
    }

    @Test
    void anEnumIsAKey() {
        Map<TimeUnit, Integer> weights = new HashMap<>(Map.of(TimeUnit.DAYS, 5, TimeUnit.HOURS, 7));
        List<TimeUnit> units = List.of(TimeUnit.values());
        assertSameAsJvm(x -> weights.getOrDefault(units.get(x % 7), -1));
    }

    @Test
    void aSetThatOutgrowsItsArenaIsLeftToTheJvm() {
        assertBailsOut(
                "more HashMap$Node objects than a device has reserved room for",
                () -> Oracle.map(
                        x -> {
                            Set<Integer> set = new HashSet<>();
                            for (int k = 0; k < 1000 + x; k++) {
                                set.add(k);
                            }
                            return set.size();
                        },
                        numbers,
                        numbers));
    }
}
