/**
 * Kernels that say what one block does with whole tiles of numbers, and name no thread.
 *
 * <p>Every operation is ordinary Java: a loop that fills a new array. The compiler schedules those loops as it does any
 * others, so a tile kernel runs on every device, and on the host when it is called directly.
 */
package uk.ac.manchester.tornado.api.tile;
