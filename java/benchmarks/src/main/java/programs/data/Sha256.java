package programs.data;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.stream.IntStream;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** SHA-256 of 2M messages of 256 bytes. */
final class Sha256 {
    static final int[] PRIMES = IntStream.range(2, 312)
            .filter(n -> BigInteger.valueOf(n).isProbablePrime(30))
            .toArray();
    static final int[] ROUND =
            Arrays.stream(PRIMES).map(p -> (int) (long) (Math.cbrt(p) * 0x1p32)).toArray();
    static final int[] INITIAL = Arrays.stream(PRIMES)
            .limit(8)
            .map(p -> (int) (long) (Math.sqrt(p) * 0x1p32))
            .toArray();

    static int paddedByte(byte[] data, int start, int length, int i) {
        return i < length ? data[start + i] & 255 : i == length ? 0x80 : 0;
    }

    static void compress(int[] state, int[] w) {
        for (int t = 16; t < 64; t++) {
            int x = w[t - 15], y = w[t - 2];
            w[t] = w[t - 16]
                    + (Integer.rotateRight(x, 7) ^ Integer.rotateRight(x, 18) ^ x >>> 3)
                    + w[t - 7]
                    + (Integer.rotateRight(y, 17) ^ Integer.rotateRight(y, 19) ^ y >>> 10);
        }
        int a = state[0],
                b = state[1],
                c = state[2],
                d = state[3],
                e = state[4],
                f = state[5],
                g = state[6],
                h = state[7];
        for (int t = 0; t < 64; t++) {
            int first = h
                    + (Integer.rotateRight(e, 6) ^ Integer.rotateRight(e, 11) ^ Integer.rotateRight(e, 25))
                    + (e & f ^ ~e & g)
                    + ROUND[t]
                    + w[t];
            int second = (Integer.rotateRight(a, 2) ^ Integer.rotateRight(a, 13) ^ Integer.rotateRight(a, 22))
                    + (a & b ^ a & c ^ b & c);
            h = g;
            g = f;
            f = e;
            e = d + first;
            d = c;
            c = b;
            b = a;
            a = first + second;
        }
        state[0] += a;
        state[1] += b;
        state[2] += c;
        state[3] += d;
        state[4] += e;
        state[5] += f;
        state[6] += g;
        state[7] += h;
    }

    static void hash(byte[] data, int length, int[] digests) {
        int blocks = (length + 72) / 64;
        for (@Parallel int m = 0; m < data.length / length; m++) {
            int[] state = INITIAL.clone(), w = new int[64];
            for (int block = 0; block < blocks; block++) {
                for (int t = 0; t < 16; t++) {
                    int word = 0;
                    for (int k = 0; k < 4; k++) {
                        word = word << 8 | paddedByte(data, m * length, length, block * 64 + t * 4 + k);
                    }
                    w[t] = word;
                }
                if (block == blocks - 1) {
                    w[15] = length * 8;
                }
                compress(state, w);
            }
            System.arraycopy(state, 0, digests, m * 8, 8);
        }
    }

    static boolean agreesWithJdk(byte[] data, int length, int[] digests, int m) {
        try {
            var expected = ByteBuffer.wrap(MessageDigest.getInstance("SHA-256")
                    .digest(Arrays.copyOfRange(data, m * length, (m + 1) * length)));
            return IntStream.range(0, 8).allMatch(i -> digests[m * 8 + i] == expected.getInt(4 * i));
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    static Job job(boolean large) {
        int messages = large ? 1 << 21 : 1 << 10, length = 256;
        byte[] data = Substring.text(messages * length);
        int[] digests = new int[messages * 8];
        return new Job(
                new TaskGraph("sha256").task("hash", () -> hash(data, length, digests)),
                () -> {
                    Gen.digest(Arrays.stream(digests).asLongStream().sum());
                    return Gen.all(messages, m -> large && m % 127 != 0 || agreesWithJdk(data, length, digests, m));
                },
                digests);
    }
}
