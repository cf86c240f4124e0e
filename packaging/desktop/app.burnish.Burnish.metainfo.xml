<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.burnish.Burnish</id>
  <name>Burnish</name>
  <summary>Fine-tune diffusion models on your own images</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>GPL-3.0-or-later</project_license>
  <description>
    <p>
      Burnish is a studio for fine-tuning diffusion models. Drop a folder of images on the window, press
      Start, and watch the loss fall and the samples come to resemble their targets.
    </p>
    <p>
      Any checkpoint can be compared with another, resumed bit for bit, or exported for ComfyUI, kohya's scripts and
      diffusers.
    </p>
  </description>
  <launchable type="desktop-id">burnish.desktop</launchable>
  <provides>
    <binary>burnish</binary>
  </provides>
  <developer_name>The Burnish authors</developer_name>
  <content_rating type="oars-1.1"/>
</component>
