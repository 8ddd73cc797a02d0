/** Runs PaddlePaddle's inference models. Start with {@link dev.packager.paddle.Predictor}. */
package dev.packager.paddle;
