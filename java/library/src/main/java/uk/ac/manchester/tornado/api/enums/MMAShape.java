package uk.ac.manchester.tornado.api.enums;

import java.util.Locale;

/** The tile sizes of a matrix multiply-accumulate: M by K times K by N. */
public enum MMAShape {
    /** For 16-bit inputs. */
    M16N8K16,
    /** For 8-bit inputs. */
    M16N8K32;

    /** Returns the shape as PTX spells it, such as {@code m16n8k16}. */
    public String getPtxName() {
        return name().toLowerCase(Locale.ROOT);
    }
}
