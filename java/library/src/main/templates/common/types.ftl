<#-- What the data-type templates share: the element types, and helpers for writing lists. -->
<#assign api = "uk.ac.manchester.tornado.api">

<#--
  name: the stem of class names. java: the type that users see. raw: the primitive that is stored, Raw its name in
  accessors, code its JVM descriptor and bytes its size. array: the off-heap array. format: how toString shows one.
-->
<#function element name raw code bytes format>
  <#return {"name": name, "java": raw, "raw": raw, "Raw": raw?cap_first, "code": code, "bytes": bytes, "format": format,
      "array": name + "Array", "buffer": raw?cap_first + "Buffer", "floating": code == "F" || code == "D", "half": false}>
</#function>
<#assign Byte = element("Byte", "byte", "B", 1, "%d")>
<#assign Char = element("Char", "char", "C", 2, "%c")>
<#assign Short = element("Short", "short", "S", 2, "%d")>
<#assign Int = element("Int", "int", "I", 4, "%d")>
<#assign Long = element("Long", "long", "J", 8, "%d")>
<#assign Float = element("Float", "float", "F", 4, "%.3f")>
<#assign Double = element("Double", "double", "D", 8, "%.3f")>
<#assign Half = Short + {"name": "Half", "java": "HalfFloat", "array": "HalfFloatArray", "format": "%.3f", "half": true}>
<#assign primitives = [Byte, Char, Short, Int, Long, Float, Double]>

<#-- The expression for what is stored for `value`, and the other way round. -->
<#function stored t value><#return t.half?then(value + ".getHalfFloatValue()", value)></#function>
<#function loaded t value><#return t.half?then("new HalfFloat(" + value + ")", value)></#function>

<#-- The expression for the bits of a number. -->
<#function bits t value>
<#return t.floating?then("${t.name}.${t.java}ToRaw${(t.bytes == 4)?then('Int', 'Long')}Bits(${value})", value)>
</#function>

<#-- Casts the result of arithmetic back to a type that Java widens to int. -->
<#function narrowed t value>
  <#if t.bytes gte 4 || t.half><#return value></#if>
  <#return "(${t.java}) " + value?starts_with("Math.")?then(value, "(${value})")>
</#function>

<#-- Joins `count` copies of `pattern`, with each # replaced by the copy's number. -->
<#function repeat count pattern separator=", ">
  <#return (0..<count)?map(i -> pattern?replace("#", i?c))?join(separator)>
</#function>

<#-- The short vectors. `lane` is the element type, and `format` shows a whole vector. -->
<#function vector lane width>
  <#local format = "{" + repeat(width, lane.format, ",") + "}">
  <#if lane.name + width == "Short2">
    <#local format = "{%3d,%3d}">
  <#elseif !lane.floating && !lane.half && width lte 4>
    <#local format = "{ " + ["x", "y", "z", "w"][0..<width]?map(axis -> axis + "=%-7d")?join(", ") + " }">
  </#if>
  <#return {"name": lane.name + width, "java": lane.name + width, "lane": lane, "width": width, "format": format}>
</#function>
<#function vectorsOf lane widths=[2, 3, 4, 8, 16]><#return widths?map(width -> vector(lane, width))></#function>
<#assign wideVectors = vectorsOf(Int) + vectorsOf(Float) + vectorsOf(Double) + vectorsOf(Half)>
<#assign vectors = wideVectors + vectorsOf(Byte, [3, 4]) + vectorsOf(Short, [2, 3])>

<#-- The expression `a op b` for two elements, where op is add, sub, mult, div, min or max. -->
<#function apply t op a b>
  <#if t.half>
    <#return "HalfFloat.${op}(${a}, ${b})">
  <#elseif op == "min" || op == "max">
    <#return narrowed(t, "Math.${op}(${a}, ${b})")>
  </#if>
  <#return narrowed(t, a + {"add": " + ", "sub": " - ", "mult": " * ", "div": " / "}[op] + b)>
</#function>

<#-- The expression for the number that has the low bits of the long `bits`. -->
<#function fromBits t bits>
  <#if t.code == "F"><#return "Float.intBitsToFloat((int) ${bits})"></#if>
  <#if t.code == "D"><#return "Double.longBitsToDouble(${bits})"></#if>
  <#return (t.code == "J")?then(bits, "(${t.raw}) ${bits}")>
</#function>

<#-- Both kinds of array of an element type. -->
<#function arrays t><#return [t.raw + "[]", t.array]></#function>
