/** The tensors of TornadoVM 1, which are off-heap arrays that know their shape. Its later releases dropped them. */
package uk.ac.manchester.tornado.api.types.tensors;
