<Combination OutputFilePrefix="model_files/workspace">
  <Input>model_files/0_signal_region.xml</Input>
  <Measurement Name="measurement" Lumi="1.0" LumiRelErr="0.0">
    <POI>mu</POI>
    <ParamSetting Const="True">Lumi</ParamSetting>
  </Measurement>
</Combination>
