package dev.updraft.examples.dft;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ShortBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.sound.sampled.AudioFormat;
import javax.sound.sampled.AudioInputStream;
import javax.sound.sampled.AudioSystem;
import javax.sound.sampled.UnsupportedAudioFileException;

/** A sound file, mixed down to one channel. */
final class Recording {
    private final ShortBuffer samples;
    private final int channels;
    private final float rate;

    private Recording(ShortBuffer samples, int channels, float rate) {
        this.samples = samples;
        this.channels = channels;
        this.rate = rate;
    }

    static Recording read(Path file) throws IOException {
        try (InputStream bytes = new BufferedInputStream(Files.newInputStream(file));
                AudioInputStream stored = AudioSystem.getAudioInputStream(bytes)) {
            AudioFormat format = stored.getFormat();
            AudioFormat shorts = new AudioFormat(format.getSampleRate(), Short.SIZE, format.getChannels(), true, true);
            ByteBuffer data = ByteBuffer.wrap(
                    AudioSystem.getAudioInputStream(shorts, stored).readAllBytes());
            return new Recording(data.asShortBuffer(), format.getChannels(), format.getSampleRate());
        } catch (UnsupportedAudioFileException | IllegalArgumentException e) {
            throw new IOException(file + " is not an uncompressed WAV file", e);
        }
    }

    int length() {
        return samples.limit() / channels;
    }

    /** Samples a second. */
    float rate() {
        return rate;
    }

    /** From -1 to 1, and silent outside the recording. */
    float at(int time) {
        float sum = 0;
        for (int channel = 0; time >= 0 && time < length() && channel < channels; channel++) {
            sum += samples.get(time * channels + channel);
        }
        return sum / channels / -Short.MIN_VALUE;
    }
}
