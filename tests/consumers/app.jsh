import dev.updraft.Updraft
import uk.ac.manchester.tornado.api.annotations.Parallel
import uk.ac.manchester.tornado.api.types.arrays.IntArray

void squares(IntArray out) { for (@Parallel int i = 0; i < out.getSize(); i++) out.set(i, i * i); }

var out = new IntArray(1000)
Updraft.run((IntArray array) -> squares(array), out)
System.out.println(out.get(999) + (Updraft.kernelLaunches() > 0 ? " from a device" : " from the JVM"))
/exit
