package dev.updraft.fuzz;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Random expressions. In a form, {@code #int} and the like stand for expressions, and {@code #T} has the form's type. */
final class Expressions {
    private static final Pattern HOLE = Pattern.compile("#([A-Za-z]+)");

    private static final String NUMBER = """
            (#T + #T)
            (#T + #T)
            (#T - #T)
            (#T * #T)
            (- #T)
            (#boolean ? #T : #T)
            Math.min(#T, #T)
            Math.max(#T, #T)
            Math.abs(#T)
            """;
    private static final String INTEGER = NUMBER + """
            (#T & #T)
            (#T | #T)
            (#T ^ #T)
            (~#T)
            (#T << #int)
            (#T >> #int)
            (#T >>> #int)
            (#T / (#T | 1))
            (#T % (#T | 1))
            (#T / 7)
            (#T % 8)
            (#T / -4)
            Math.floorMod(#T, #T | 1)
            Math.floorDiv(#T, 3)
            """;
    private static final String REAL = NUMBER + """
            (#T / #T)
            (#T * #T + #T)
            (#T % #T)
            Math.fma(#T, #T, #T)
            Math.signum(#T)
            """;
    private static final Map<String, String> ARITHMETIC = Map.of(
            "int", INTEGER + """
            ((int) #long)
            ((int) #float)
            ((int) #double)
            ((int) (byte) #int)
            ((int) (char) #int)
            ((int) (short) #int)
            Integer.bitCount(#int)
            Integer.numberOfLeadingZeros(#int)
            Long.numberOfTrailingZeros(#long)
            Integer.rotateLeft(#int, #int)
            Integer.compareUnsigned(#int, #int)
            Integer.divideUnsigned(#int, #int | 1)
            Long.compare(#long, #long)
            Float.compare(#float, #float)
            Float.floatToIntBits(#float)
            Math.round(#float)
            """,
            "long", INTEGER + """
            ((long) #int)
            ((long) #int * #int)
            ((long) #float)
            ((long) #double)
            Math.multiplyHigh(#long, #long)
            Long.remainderUnsigned(#long, #long | 1)
            Long.reverseBytes(#long)
            Double.doubleToLongBits(#double)
            Math.round(#double)
            """,
            "float", REAL + """
            ((float) #int)
            ((float) #long)
            ((float) #double)
            ((float) Math.sqrt(#float))
            ((float) Math.floor(#float))
            ((float) ((double) #float * #float))
            Float.intBitsToFloat(#int)
            Float.float16ToFloat(Float.floatToFloat16(#float))
            """,
            "double", REAL + """
            ((double) #int)
            ((double) #long)
            ((double) #float)
            Math.sqrt(#double)
            Math.ceil(#double)
            Math.rint(#double)
            Math.IEEEremainder(#double, #double)
            StrictMath.cbrt(#double)
            """,
            "boolean", """
            (#int < #int)
            (#int >= #int)
            (#int == #int)
            ((#int & 1) != 0)
            (#long <= #long)
            (#float < #float)
            (#float >= #float)
            (#float != #float)
            (#double > #double)
            (!#T)
            (#T && #T)
            (#T && #T)
            (#T || #T)
            (#T || #T)
            (#T ^ #T)
            Float.isNaN(#float)
            """);
    private static final Map<String, String> LITERALS = Map.of(
            "int", "0 1 2 3 (-1) 5 16 31 33 255 (-128) 65536 Integer.MAX_VALUE Integer.MIN_VALUE",
            "long", "0L 1L (-1L) 7L 64L 4294967296L Long.MAX_VALUE Long.MIN_VALUE",
            "float", "0f 1f 2f (-0f) 0.5f (-1.5f) 0.1f 1e-40f 3e38f Float.NaN",
            "double", "0.0 1.0 (-0.0) 0.5 (-3.0) 0.1 1e-310 1e300 Double.NEGATIVE_INFINITY",
            "boolean", "false true");

    private final Choices choices;
    private final UnaryOperator<String> variable;
    private final UnaryOperator<String> otherForms;

    /**
     * @param variable gives a variable or an element of the type that it is given
     * @param otherForms gives further forms of a type, one to a line
     */
    Expressions(Choices choices, UnaryOperator<String> variable, UnaryOperator<String> otherForms) {
        this.choices = choices;
        this.variable = variable;
        this.otherForms = otherForms;
    }

    String of(String type, int depth) {
        return choices.part(type, () -> {
            int kind = choices.below(8);
            if (kind == 1 && LITERALS.containsKey(type)) {
                return choices.among(LITERALS.getOrDefault(type, "").split(" ", -1));
            }
            List<String> forms = new ArrayList<>(otherForms.apply(type).lines().toList());
            if (kind < 6 || forms.isEmpty()) {
                forms.addAll(0, ARITHMETIC.getOrDefault(type, "").lines().toList());
            }
            if (kind < 3 || depth <= 0 || forms.isEmpty()) {
                return variable.apply(type);
            }
            return fill(choices.among(forms).replace("#T", "#" + type), depth - 1);
        });
    }

    /** {@code form} with an expression in each hole. */
    String fill(String form, int depth) {
        return HOLE.matcher(form).replaceAll(hole -> Matcher.quoteReplacement(of(hole.group(1), depth)));
    }
}
