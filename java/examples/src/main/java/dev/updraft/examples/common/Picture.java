package dev.updraft.examples.common;

import java.awt.BasicStroke;
import java.awt.Color;
import java.awt.Graphics2D;
import java.awt.RenderingHints;
import java.awt.geom.Line2D;
import java.awt.geom.Rectangle2D;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.imageio.ImageIO;

/** A white canvas with y downwards. Colours are 0xRRGGBB. */
public final class Picture {
    /** The width that one character of a label takes. */
    public static final int ADVANCE = 12;

    private static final int DOT = 3;
    private static final int INK = 0x333333;

    // Labels use a built-in font, since servers often have none installed. A glyph is five rows, each an octal digit.
    private static final String CHARACTERS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-. ";
    private static final String GLYPHS =
            "75557 26227 71747 71717 55711 74717 74757 71222 75757 75717 25755 65656 34443 "
                    + "65556 74647 74644 34553 55755 72227 11152 55655 44447 57755 65555 25552 65644 25563 65655 34216 72222 "
                    + "55557 55522 55775 55255 55222 71247 00700 00002 00000";

    private final BufferedImage image;
    private final Graphics2D graphics;

    /** Creates a blank picture. */
    public Picture(int width, int height) {
        image = new BufferedImage(width, height, BufferedImage.TYPE_INT_RGB);
        graphics = image.createGraphics();
        graphics.setRenderingHint(RenderingHints.KEY_ANTIALIASING, RenderingHints.VALUE_ANTIALIAS_ON);
        graphics.setStroke(new BasicStroke(2));
        rectangle(0, 0, width, height, 0xffffff);
    }

    /** Returns the height in pixels. */
    public int height() {
        return image.getHeight();
    }

    /** Fills a rectangle. */
    public void rectangle(double x, double y, double width, double height, int colour) {
        graphics.setColor(new Color(colour));
        graphics.fill(new Rectangle2D.Double(x, y, width, height));
    }

    /** Draws a line. */
    public void line(double fromX, double fromY, double toX, double toY, int colour) {
        graphics.setColor(new Color(colour));
        graphics.draw(new Line2D.Double(fromX, fromY, toX, toY));
    }

    /** Writes capitals, digits, hyphens and full stops, from their top left corner. */
    public void label(int x, int y, String text) {
        for (int i = 0; i < text.length(); i++) {
            int glyph = 6 * CHARACTERS.indexOf(text.charAt(i));
            for (int dot = 0; dot < 15; dot++) {
                int row = dot / 3;
                int col = dot % 3;
                if (((GLYPHS.charAt(glyph + row) - '0') & (4 >> col)) != 0) {
                    rectangle(x + i * ADVANCE + col * DOT, y + row * DOT, DOT, DOT, INK);
                }
            }
        }
    }

    void write(Path file) throws IOException {
        try (OutputStream out = Files.newOutputStream(file)) {
            ImageIO.write(image, "png", out);
        }
    }
}
