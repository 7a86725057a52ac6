package dev.updraft.fuzz;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The decisions that make a program, recorded as a tree.
 *
 * <p>Any tree replays to a valid program, and a missing decision is 0, the simplest. So a program shrinks by pruning
 * its tree, as in Hypothesis (MacIver and Donaldson, 2020), and the generators need know nothing of shrinking.
 */
final class Choices {
    /** The decisions of one statement or expression, and its parts. Trees of one kind can stand for each other. */
    record Tree(String kind, List<Integer> numbers, List<Tree> parts) {
        static Tree empty(String kind) {
            return new Tree(kind, new ArrayList<>(), new ArrayList<>());
        }

        /** Falls with every step of shrinking. */
        long weight() {
            long own = numbers.stream().mapToLong(n -> n == 0 ? 0 : 1000 + n).sum();
            return own + parts.stream().mapToLong(Tree::weight).sum();
        }
    }

    private final @Nullable SplittableRandom random;
    private Tree replayed;
    private Tree recorded = Tree.empty("");

    /** Decides at random. */
    Choices(long seed) {
        random = new SplittableRandom(seed);
        replayed = Tree.empty("");
    }

    /** Decides as {@code tree} says. */
    Choices(Tree tree) {
        random = null;
        replayed = tree;
    }

    Tree tree() {
        return recorded;
    }

    int below(int bound) {
        int position = recorded.numbers().size();
        int stored = position < replayed.numbers().size() ? replayed.numbers().get(position) : 0;
        int number = random == null ? Math.min(stored, bound - 1) : random.nextInt(bound);
        recorded.numbers().add(number);
        return number;
    }

    /** True once in {@code times}. */
    boolean rarely(int times) {
        return below(times) == times - 1;
    }

    /** One of {@code options}, of which the first is the simplest. */
    <T> T among(List<T> options) {
        return options.get(below(options.size()));
    }

    String among(String... options) {
        return among(List.of(options));
    }

    /** Makes a part whose decisions do not disturb those around it. */
    <T> T part(String kind, Supplier<T> make) {
        Tree outerReplayed = replayed;
        Tree outerRecorded = recorded;
        int position = recorded.parts().size();
        replayed = position < replayed.parts().size() ? replayed.parts().get(position) : Tree.empty(kind);
        recorded = Tree.empty(kind);
        outerRecorded.parts().add(recorded);
        T made = make.get();
        replayed = outerReplayed;
        recorded = outerRecorded;
        return made;
    }
}
