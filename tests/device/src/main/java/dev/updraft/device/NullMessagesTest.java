package dev.updraft.device;

import static dev.updraft.device.Oracle.assertSameAsJvm;
import static dev.updraft.device.Oracle.assertThrowsLikeJvm;

import java.util.function.ToIntFunction;
import org.junit.jupiter.api.Test;

/** A {@link NullPointerException} says what was null, in the JVM's words. */
final class NullMessagesTest {
    private static final int[][] ROWS = {{1}, null};

    static final class Link {
        long weight;
        Link next;
        boolean[] marks;

        static Link unless(boolean missing) {
            return missing ? null : new Link();
        }

        int rank(int base, String[] names, StringBuilder log) {
            return base + (int) next.weight;
        }

        int weight() {
            return (int) weight;
        }
    }

    @Test
    void itNamesVariablesFieldsAndElements() {
        assertThrowsLikeJvm(x -> ROWS[x][0], 1);
        assertThrowsLikeJvm(x -> ROWS[x & 1].length, 1);
        assertThrowsLikeJvm(
                x -> {
                    Link link = new Link();
                    link.next = link;
                    link.next.next.next.next.next.marks[x] = true;
                    return x;
                },
                0);
        assertThrowsLikeJvm(x -> new Link().rank(x, null, null), 1);
    }

    @Test
    void itNamesCallsAndTheirResults() {
        assertThrowsLikeJvm(x -> Link.unless(x > 0).rank(x, null, null), 1);
        assertThrowsLikeJvm(x -> (int) (Link.unless(x > 0).weight += x), 1);
    }

    @Test
    void itNamesNoSourceWhereTwoPathsMeet() {
        assertThrowsLikeJvm(x -> (int) (x > 0 ? Link.unless(true) : new Link()).weight, 1);
    }

    @Test
    void itHasNoMessageWhereTheJvmGivesNone() {
        ToIntFunction<Link> weight = Link::weight;
        assertThrowsLikeJvm(x -> weight.applyAsInt(Link.unless(x > 0)), 1);
    }

    @Test
    void aHandlerSeesTheMessage() {
        assertSameAsJvm(x -> {
            try {
                return Link.unless(x % 3 == 0).weight();
            } catch (NullPointerException e) {
                return String.valueOf(e.getMessage()).hashCode();
            }
        });
    }
}
