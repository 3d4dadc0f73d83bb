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
    // The 1.4 line is Interpreter alone. 2.x adds permissions to the app, for downloading models.
    implementation("com.google.ai.edge.litert:litert:1.4.1")
}

/** Copies the bundled models from their one place in the repository to the assets, under pisr/. */
abstract class BundleModels : DefaultTask() {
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
        val task = tasks.register<BundleModels>("${variant.name}BundleModels") {
            models.from(fileTree("../../pisr/runtime/models/int8-ends") {
                include("small-x?.*.tflite", "small-x?-heavy.*.tflite", "small-x2-medium.*.tflite", "small-x2-video.*.tflite")
            })
        }
        variant.sources.assets?.addGeneratedSourceDirectory(task, BundleModels::assets)
    }
}
