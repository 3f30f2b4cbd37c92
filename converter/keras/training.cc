// Layers that do nothing at inference, and those that cannot be converted.
#include "converter/keras/call.h"

namespace pare::keras {
namespace {

Results pass_on(const Call& c) {
  c.ignore_all();
  return c.inputs();
}

// Augmentation still makes floats of its images.
Results pass_image_on(const Call& c) {
  c.ignore_all();
  require(c.inputs().size() == 1,
          "it is given labels or boxes beside its images. Build the model without it");
  return c.real();
}

Results refuse_text(const Call& c) {
  fail(
      "stock LiteRT has no op that splits or hashes text. Do that in the app, and start the model "
      "after this layer, "
      "with --input {}=D0,D1,...",
      c.layer.name);
}

}  // namespace

std::vector<Kind> training_layers() {
  return {
      {"Dropout SpatialDropout1D SpatialDropout2D SpatialDropout3D AlphaDropout GaussianDropout "
       "GaussianNoise "
       "ActivityRegularization StochasticDepth",
       pass_on},
      {"AugMix CutMix MixUp Mosaic RandAugment Equalization Solarization MaxNumBoundingBoxes "
       "RandomBrightness "
       "RandomColorDegeneration RandomColorJitter RandomContrast RandomElasticTransform "
       "RandomErasing RandomFlip "
       "RandomGaussianBlur RandomGrayscale RandomHeight RandomHue RandomInvert RandomPerspective "
       "RandomPosterization "
       "RandomRotation RandomSaturation RandomSharpness RandomShear RandomTranslation RandomWidth "
       "RandomZoom",
       pass_image_on},
  };
}

std::vector<Kind> refused_layers() {
  return {{"TextVectorization Hashing HashedCrossing", refuse_text}};
}

}  // namespace pare::keras
