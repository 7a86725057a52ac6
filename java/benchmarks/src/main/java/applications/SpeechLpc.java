package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Linear-prediction cepstra of speech frames: pre-emphasis, window, autocorrelation, Levinson-Durbin. */
final class SpeechLpc implements Problem {
    private static final int FRAME = 400, HOP = 160, ORDER = 16;
    private final short[] pcm;
    private final double[] window = new double[FRAME];
    private final float[][] cepstra;

    SpeechLpc(boolean large) {
        int frames = large ? 360_000 : 100;
        pcm = new short[(frames - 1) * HOP + FRAME + 1];
        for (int i = 0; i < pcm.length; i++)
            pcm[i] = (short) (i % 73 * 100 + i % 19 * 200 - 6400 + Hash.below(1, i, 2000));
        for (int i = 0; i < FRAME; i++) window[i] = 0.54 - 0.46 * Math.cos(2 * Math.PI * i / (FRAME - 1));
        cepstra = new float[frames][ORDER];
    }

    private static double[] autocorrelation(double[] x) {
        double[] r = new double[ORDER + 1];
        for (int lag = 0; lag <= ORDER; lag++) {
            for (int i = lag; i < x.length; i++) r[lag] += x[i] * x[i - lag];
        }
        return r;
    }

    private static double[] levinson(double[] r) {
        double[] a = new double[ORDER + 1], previous = new double[ORDER + 1];
        double error = r[0];
        for (int m = 1; m <= ORDER; m++) {
            double rest = r[m];
            for (int j = 1; j < m; j++) rest -= a[j] * r[m - j];
            double reflection = rest / error;
            System.arraycopy(a, 0, previous, 0, m);
            for (int j = 1; j < m; j++) a[j] = previous[j] - reflection * previous[m - j];
            a[m] = reflection;
            error *= 1 - reflection * reflection;
        }
        return a;
    }

    void analyse() {
        for (@Parallel int f = 0; f < cepstra.length; f++) {
            double[] frame = new double[FRAME];
            for (int i = 0; i < FRAME; i++) frame[i] = window[i] * (pcm[f * HOP + i + 1] - 0.97 * pcm[f * HOP + i]);
            double[] a = levinson(autocorrelation(frame));
            double[] c = new double[ORDER + 1];
            for (int m = 1; m <= ORDER; m++) {
                double sum = 0;
                for (int k = 1; k < m; k++) sum += k * c[k] * a[m - k];
                c[m] = a[m] + sum / m;
                cepstra[f][m - 1] = (float) c[m];
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("analyse", () -> analyse());
    }

    @Override
    public void onJvm() {
        analyse();
    }

    @Override
    public Object[] results() {
        return new Object[] {cepstra};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
