package dev.updraft.examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.awt.image.BufferedImage;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.imageio.ImageIO;
import javax.sound.sampled.AudioFileFormat;
import javax.sound.sampled.AudioFormat;
import javax.sound.sampled.AudioInputStream;
import javax.sound.sampled.AudioSystem;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Each example checks its own result, so its exit status is the claim. */
class DemoTest {
    @TempDir
    Path folder;

    @Test
    void theDefaultKernelsMatchTheJvm() {
        assertEquals(0, Demo.execute());
    }

    @Test
    void theTransformMatchesItsClosedForm() throws IOException {
        assertDraws("dft");
    }

    @Test
    void aTonesSpectrogramIsBrightestAtItsFrequency() throws IOException {
        // Stereo and unsigned, to need converting. An eighth of the sample rate is a quarter of the way up.
        byte[] samples = new byte[2 * 8000];
        for (int i = 0; i < samples.length; i++) {
            samples[i] = (byte) (128 + 100 * Math.sin(Math.PI / 4 * (i >> 1)));
        }
        Path file = folder.resolve("a tone.WAV");
        AudioSystem.write(
                new AudioInputStream(
                        new ByteArrayInputStream(samples), new AudioFormat(8000, 8, 2, false, false), 8000),
                AudioFileFormat.Type.WAVE,
                file.toFile());
        BufferedImage picture = assertDraws("dft", file.toString());
        int brightest = IntStream.range(0, 512)
                .reduce((a, b) -> picture.getRGB(500, b) > picture.getRGB(500, a) ? b : a)
                .orElseThrow();
        assertEquals(384, brightest);
    }

    @Test
    void cullingIsConservativeAtAnySize() throws IOException {
        assertDraws("cull", "--instances=5000", "--width=333", "--height=127");
        assertDraws("cull", "--instances=5000", "--width=1", "--height=3", "--no-occlusion");
    }

    @Test
    void theLatticeOperatorObeysItsPhysics() throws IOException {
        assertDraws("lattice", "--time=4");
    }

    @Test
    void badInputIsRefused() throws IOException {
        assertEquals(2, Demo.execute("LATTICE", "--space=5"));
        assertEquals(2, Demo.execute("cull", "--width=0"));
        assertEquals(2, Demo.execute("dft", folder.resolve("missing.wav").toString()));
        assertEquals(
                2,
                Demo.execute(
                        "dft",
                        Files.writeString(folder.resolve("text.wav"), "no sound")
                                .toString()));
    }

    private BufferedImage assertDraws(String... command) throws IOException {
        assertEquals(
                0,
                Demo.execute(Stream.concat(Stream.of(command), Stream.of("--pictures=" + folder))
                        .toArray(String[]::new)));
        return ImageIO.read(folder.resolve(command[0] + ".png").toFile());
    }
}
