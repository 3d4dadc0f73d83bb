import javax.inject.Inject

plugins {
    id("com.android.library")
}

android {
    namespace = "dev.pisr"
    compileSdk = 36
    defaultConfig {
        minSdk = 23
    }
}

dependencies {
    implementation("com.google.ai.edge.litert:litert:2.1.5")
}

/** Copies the default model from its one place in the repository to the assets, under pisr/. */
abstract class BundleModel : DefaultTask() {
    @get:InputFiles
    abstract val models: ConfigurableFileCollection

    @get:OutputDirectory
    abstract val assets: DirectoryProperty

    @get:Inject
    abstract val fileSystem: FileSystemOperations

    @TaskAction
    fun bundle() {
        fileSystem.sync {
            from(models)
            into(assets.dir("pisr"))
        }
    }
}

androidComponents {
    onVariants { variant ->
        val task = tasks.register<BundleModel>("${variant.name}BundleModel") {
            models.from(
                "../../pisr/runtime/models/small-x2.rgb.tflite",
                "../../pisr/runtime/models/small-x2.luma.tflite",
            )
        }
        variant.sources.assets?.addGeneratedSourceDirectory(task, BundleModel::assets)
    }
}
