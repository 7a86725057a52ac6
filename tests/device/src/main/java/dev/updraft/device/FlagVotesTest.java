package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.KernelContext;

/** NVIDIA's assembler turns an integer flag into a predicate, and can then give a vote its opposite. */
class FlagVotesTest {
    private static final int LANES = 32;

    static void voteOnFlag(KernelContext context, int[] in, int[] out) {
        int lane = context.localIdx;
        int flag = 0;
        if (in[lane] > 0) {
            out[LANES + lane] = lane;
            if (in[lane] < 9) {
                flag = 1;
            }
        }
        out[lane] = context.subgroupBallot(flag == 1);
    }

    @Test
    void theVoteIsOfTheLanesThatSetTheFlag() {
        int[] in = IntStream.range(0, LANES).toArray();
        int[] out = new int[2 * LANES];
        GridTasks.run(1, LANES, 1, g -> g.task("t", FlagVotesTest::voteOnFlag, new KernelContext(), in, out), out);
        assertArrayEquals(
                IntStream.range(0, 2 * LANES)
                        .map(i -> i < LANES ? 0x1fe : i - LANES)
                        .toArray(),
                out);
    }
}
