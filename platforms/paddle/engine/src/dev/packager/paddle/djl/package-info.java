/** DJL's engine {@code PaddlePaddle}. DJL finds it by itself, and nothing else in this library needs DJL. */
package dev.packager.paddle.djl;
