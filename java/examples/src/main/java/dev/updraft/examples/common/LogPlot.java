package dev.updraft.examples.common;

import java.util.Arrays;
import java.util.function.DoubleUnaryOperator;

/** Positive values against their index, on a logarithmic scale. */
public final class LogPlot {
    private static final int MARGIN = 60;
    private static final int LEFT_MARGIN = 90;

    /** Anything smaller, such as a zero, is drawn at this value. */
    private static final double FLOOR = 1e-30;

    private final String title;
    private final String indexLabel;
    private final double[] logs;

    /** Takes labels in capitals, and at least one value. */
    public LogPlot(String title, String indexLabel, double[] values) {
        this.title = title;
        this.indexLabel = indexLabel;
        logs = Arrays.stream(values)
                .map(value -> Math.log10(value > FLOOR ? Math.min(value, 1 / FLOOR) : FLOOR))
                .toArray();
    }

    /** Draws into a strip of the picture's full height. */
    public void draw(Picture picture, int x, int width) {
        int least = (int) Math.floor(Arrays.stream(logs).min().orElseThrow());
        int most = (int) Math.floor(Arrays.stream(logs).max().orElseThrow()) + 1;
        int left = x + LEFT_MARGIN;
        int right = x + width - MARGIN / 2;
        int bottom = picture.height() - MARGIN;
        DoubleUnaryOperator height = log -> bottom - (log - least) / (most - least) * (bottom - MARGIN);
        for (int decade = least; decade <= most; decade++) {
            double y = height.applyAsDouble(decade);
            picture.line(left, y, right, y, 0xe4e4e4);
            picture.label(x + 16, (int) y - 7, "1E" + decade);
        }
        double step = (double) (right - left) / Math.max(logs.length - 1, 1);
        for (int i = 1; i < logs.length; i++) {
            picture.line(
                    left + (i - 1) * step,
                    height.applyAsDouble(logs[i - 1]),
                    left + i * step,
                    height.applyAsDouble(logs[i]),
                    0x1f6fb5);
        }
        String last = Integer.toString(logs.length - 1);
        picture.label(left, MARGIN / 3, title);
        picture.label(left, bottom + 16, "0");
        picture.label((left + right - indexLabel.length() * Picture.ADVANCE) / 2, bottom + 16, indexLabel);
        picture.label(right - last.length() * Picture.ADVANCE, bottom + 16, last);
    }
}
